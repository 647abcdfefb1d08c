-- case energy_so_far_today
CALL put('x 0=60 30=120');
CALL spec($${"over": "integral(x, since => period('1 day')) / 3600 > 100"}$$);
SELECT found(1500);
-- => a 65-1440; a 1490-

-- case run_hours_since_service
CALL put('p 0=1 30=0 50=1 200=0; e 0=1 120=1');
CALL spec($${"due": "duration(p, since => e) >= '1 h'"}$$);
SELECT found(300);
-- => a 80-120; a 180-

-- case an_on_delay
CALL put('x 0=90 3=10 10=90 30=10');
CALL spec($${"alarm": "elapsed(x > 80) > '5 min'"}$$);
SELECT found();
-- => a 15-30

-- case sliding_mean_by_time
CALL put('x 0=-20 120=-5');
CALL spec($${"thawing": "time_avg(x, '1 h') > -15"}$$);
SELECT found(400);
-- => a 140-

-- case errors_in_five_minutes
CALL put('x 0=0 1=5');
CALL spec($${"burst": "increase(x, '5 min') > 3"}$$);
SELECT found(30);
-- => a 1-6

-- case percentiles_and_slope
CALL put('x 0=0 1=60 2=240 3=-1');
CALL spec('{"run": {"formula": "x >= 0", "measures": {"median": "median(x)", "p80": "percentile(x, 0.8)", "slope": "slope(x)"}}}');
SELECT found();
-- => a 0-3 median=60 p80=168 slope=2

-- case smoothing
CALL put('x 0=0 10=100 20=100');
CALL spec($${"smooth": "ewma(x, '10 min')", "hot": "smooth > 80"}$$);
SELECT m(at), round(value::numeric, 3) FROM predrel.samples('s', 'smooth') ORDER BY at;
-- => 0|0.000; 10|63.212; 20|86.466

-- case three_in_a_row
CALL put('x 0=1 1=1 2=-1 3=1 4=1 5=1 6=-1');
CALL spec('{"run": "min(x, 3) > 0"}');
SELECT found();
-- => a 5-6

-- case around_an_episode
CALL put('x 0=10 10=90 25=95 27=95 40=10');
CALL spec($${"hot": {"formula": "x > 80", "measures": {"before": "at_start(x, '-5 min')", "later": "at_start(x, '20 min')", "top": "time_of_max(x)"}}}$$);
SELECT found();
-- => a 10-40 before=10 later=95 top=25

-- case a_line_crosses
CALL put('x 0=0 10=100 20=0');
CALL spec('{"x": {"interpolation": "linear"}, "hot": {"formula": "x > 50", "measures": {"area": "integral(x) / 60", "least": "min(x)"}}}');
SELECT found();
-- => a 5-15 area=750 least=50

-- case a_linear_mean
CALL put('x 0=10 1=20 2=10 3=20 4=10 8=30 10=10 10.5=20 20=30');
CALL spec('{"x": {"interpolation": "linear"}, "all": {"formula": "true", "measures": {"area": "integral(x)", "mean": "time_avg(x)"}}}');
SELECT found();
-- => a 0- area=25500 mean=21.25

-- case a_line_crosses_live
CALL spec($${"x": {"interpolation": "linear"}, "hot": "x > 50"}$$);
SELECT predrel.maintain('s');
CALL put('x 0=0');
CALL put('x 10=100');
SELECT live();
-- => a 5-

-- case dryer_peaks
-- load dryer
SELECT key::int, (slots['batch'] ->> 'top')::timestamptz, slots['batch']['middle']::float8, slots['batch']['trend']::float8
FROM predrel.match_episodes('batch', 'SELECT batch AS key, ts AS stamp, temp FROM dryer',
    options => '{"batch": {"formula": "true", "measures": {"top": "time_of_max(temp)", "middle": "median(temp)", "trend": "slope(temp)"}}}') ORDER BY 1;
-- => as SELECT batch, (array_agg(ts ORDER BY temp DESC, ts))[1], percentile_cont(0.5) WITHIN GROUP (ORDER BY temp), regr_slope(temp, tick * 60) FROM dryer GROUP BY 1 ORDER BY 1

-- case dryer_heats_fast
-- load dryer
SELECT key::int, start FROM predrel.match_episodes('fast', 'SELECT batch AS key, ts AS stamp, temp FROM dryer',
    options => '{"fast": "slope(temp, 10) * 60 > 2"}') ORDER BY 1, 2;
-- => as SELECT batch, ts FROM (SELECT *, lag(fast, 1, false) OVER (PARTITION BY batch ORDER BY ts) AS was FROM (SELECT batch, ts, count(*) OVER w = 10 AND regr_slope(temp, tick) OVER w > 2 AS fast FROM dryer WINDOW w AS (PARTITION BY batch ORDER BY ts ROWS 9 PRECEDING)) a) b WHERE fast AND NOT was ORDER BY 1, 2
