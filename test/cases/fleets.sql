-- case each_has_its_limit_and_delay
CALL add_pumps();
CALL put('x 0=60 10=0');
CALL put('x 0=60 10=90 30=0', 'b');
CALL put('x 0=99', 'unlisted');
CALL spec('{"alarm": "elapsed(x > hi) > on_delay"}', '{"assets": {"source": "pump", "key": "id"}}');
SELECT found();
-- => a 0-10; b 15-30

-- case a_new_limit_applies_from_now_on
CALL add_pumps();
CALL spec('{"hot": "x > hi"}', '{"assets": {"source": "pump", "key": "id"}}');
SELECT predrel.maintain('s');
CALL put('x 0=60 10=0 20=0');
UPDATE pump SET hi = 70 WHERE id = 'a';
CALL put('x 30=60 40=75');
SELECT live(), stale();
-- => a 0-10; a 40-|f

-- case trying_a_threshold
CALL put('x 0=60 10=0 20=90 30=0');
CALL spec('{"hi": "80", "hot": "x > hi"}');
SELECT found(), shown($$predrel.episodes('s', options => '{"hi": "50"}')$$);
-- => a 20-30|a 0-10; a 20-30

-- case a_silent_one_falls_behind
CALL add_pumps();
CALL put('x 0=10');
CALL put('x 0=10 5=50 20=10', 'b');
CALL put('x 0=10 8=60 25=10', 'c');
CALL put('x 0=1', 'd');
CALL spec('{"weak": "x < 0.8 * median(x) OVER (PARTITION BY station)"}', '{"assets": {"source": "pump", "key": "id"}}');
SELECT found(), shown($$predrel.episodes('s', keys => '{a}')$$);
-- => a 8-20|a 8-20

-- case two_of_a_station
CALL add_pumps();
CALL put('p 0=1 30=0');
CALL put('p 10=1 20=0', 'b');
CALL put('p 15=1 40=0', 'c');
CALL put('p 0=1 50=0', 'd');
CALL spec('{"down": "count(p) OVER (PARTITION BY station)", "short": {"formula": "down >= 2", "measures": {"most": "max(down)"}}}', '{"assets": {"source": "pump", "key": "id"}}');
SELECT found();
-- => north 10-30 most=3

-- case a_fleet_is_live
CALL spec('{"odd": "x > 2 * avg(x) OVER ()"}');
SELECT predrel.maintain('s');
CALL put('x 0=10 10=100');
CALL put('x 0=10', 'b');
CALL put('x 0=10 20=100', 'c');
SELECT live();
-- => soon: a 10-20
CALL put('x 15=100', 'b');
SELECT live(), stale();
-- => soon: a 10-15|f

-- case zones_against_their_median
-- load air_handler
CREATE TABLE zone AS SELECT DISTINCT ON (equip, at) equip AS key, at AS stamp, value AS temp FROM air_handler.trend WHERE point = 'ZN-T' AND value IS NOT NULL ORDER BY equip, at, id DESC;
CREATE TABLE grid AS SELECT key, stamp, max(temp) OVER (PARTITION BY key, n) AS temp FROM (SELECT key, stamp, temp, count(temp) OVER (PARTITION BY key ORDER BY stamp) AS n
    FROM (SELECT DISTINCT key FROM zone) k CROSS JOIN (SELECT DISTINCT stamp FROM zone) s LEFT JOIN zone USING (key, stamp)) g;
SELECT key, start FROM predrel.match_episodes('warm', 'TABLE zone', options => '{"warm": "temp > median(temp) OVER () + 2.00005"}') ORDER BY 1, 2;
-- => as SELECT key, stamp FROM (SELECT *, lag(warm, 1, false) OVER (PARTITION BY key ORDER BY stamp) AS was FROM (SELECT key, stamp, (temp > middle + 2.00005) IS TRUE AS warm FROM grid JOIN (SELECT stamp, percentile_cont(0.5) WITHIN GROUP (ORDER BY temp) AS middle FROM grid GROUP BY 1) f USING (stamp)) a) b WHERE warm AND NOT was ORDER BY 1, 2
