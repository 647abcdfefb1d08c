-- case meter_dips
CALL put('x 0=5000 60=5000.2 61=5000.1 120=5000.4');
CALL spec('{"all": {"formula": "x IS NOT NULL", "measures": {"n": "increase(x)"}}}');
SELECT found();
-- => a 0- n=0.4

-- case meter_drops_out
CALL put('x 0=700 60=701 61=0 62=701 120=702');
CALL put('x 0=700 1=701 2=0 3=5 4=9', 'restarted');
CALL put('x 0=0 1=100 2=0 3=100', 'totaliser');
CALL spec('{"all": {"formula": "x IS NOT NULL", "measures": {"n": "increase(x)"}}}');
SELECT found();
-- => a 0- n=2; restarted 0- n=10; totaliser 0- n=200

-- case meter_wraps
CALL put('x 0=65000 60=65400 120=264 180=464');
CALL spec('{"all": {"formula": "x IS NOT NULL", "measures": {"n": "increase(x, wrap => 65536)"}}}');
SELECT found();
-- => a 0- n=1000

-- case meter_is_away_over_midnight
CALL put('x 0=100 60=102 70=NaN 1500=108 1560=110');
CALL spec($${"day": {"formula": "true", "split_by": "period('1 day')", "measures": {"n": "increase(x)"}}}$$);
SELECT found();
-- => a 0-1440 n=2; a 1440- n=8

-- case real_is_its_decimal
CALL put('x 0=0.1 10=0.2 20=0.7 30=0.1');
ALTER TABLE r ALTER v TYPE real;
CALL spec('{"over": "x > 0.2 AND x >= 0.7"}');
SELECT found();
-- => a 20-30

-- case numeric_stays_exact
CALL put('x 0=21.3 60=21.1 120=21.3');
ALTER TABLE r ALTER v TYPE numeric;
CALL spec('{"off": "21.3 - x >= 0.2"}');
SELECT found();
-- => a 60-120

-- case enum_keeps_its_order
CALL put('x 0=1 10=2 20=3 30=1');
CREATE TYPE level AS ENUM ('ok', 'warning', 'critical');
ALTER TABLE r ALTER v TYPE level USING (enum_range(NULL::level))[v];
CALL spec($${"bad": "x >= 'warning'"}$$);
SELECT found();
-- => a 10-30

-- case nan_raises_nothing
CALL put('p 0=20 10=NaN 20=20 30=90 40=NaN');
CALL spec('{"p": {"holds": "abs(v - 20) > 5"}}');
SELECT found();
-- => a 30-40

-- case a_ratio_starts_at_zero_over_zero
CALL spec('{"run": {"formula": "y > 0", "measures": {"cop": "integral(x) / integral(y)"}}}');
SELECT predrel.maintain('s');
CALL put('x 0=3; y 0=1');
SELECT found();
-- => a 0- cop=NULL
CALL put('x 30=6 60=0; y 30=2 60=0');
SELECT live(), stale();
-- => a 0-60 cop=3|f

-- case peak_of_a_sensor_that_reports_changes
CALL put('x 0=95 90=55; y 60=1 120=0');
CALL spec('{"fire": {"formula": "x > 50 AND y > 0", "measures": {"peak": "max(x)"}}}');
SELECT found();
-- => a 60-120 peak=95

-- case sliding_peak_of_such_a_sensor
CALL put('x 0=95 100=20');
CALL spec($${"recent": "max(x, '10 min') > 90"}$$);
SELECT found(200);
-- => a 0-110

-- case amounts_do_not_hold
CALL put('x 0=900 20=40; p 10=1 30=0');
CALL spec('{"x": {"interpolation": "none"}, "p": {"measures": {"largest": "max(x)"}}}');
SELECT found();
-- => a 10-30 largest=40

-- case keep_if_does_not_wait
CALL put('x 0=60 10=120');
CALL spec('{"hot": {"formula": "x > 50", "keep_if": "max(x) > 100"}}');
SELECT found(5), found(15);
-- => none|a 0-

-- case two_alarms_in_one_spec
CALL put('x 0=20 10=90 20=-5 30=90 40=20');
CALL spec('{"hot": "x > 50", "cold": "x < 0"}');
SELECT found();
-- => a 10-20; a 20-30; a 30-40
CALL spec('{"hot": "x > 50", "cold": "x < 0", "warm": "x > 10"}', '{"pattern": "hot meets cold"}');
-- => error: warm

-- case a_current_log_goes_on
CALL go_live();
CALL put('x 0=20', 'dead');
CALL put('x 59=20', 'well');
CALL spec('{"x": {"max_silence": "15 min"}, "silent": "x IS NULL"}');
SELECT found(), shown($$predrel.episodes('s', keys => '{dead}')$$), shown($$predrel.episodes('s', ended => true)$$);
-- => dead 15-|dead 15-|none

-- case an_absence_waits_for_its_time
CALL go_live();
CALL put('e 20=1 59=1; p 0=0');
CALL spec('{}', $${"pattern": "no p after e gap <= '10 min'"}$$);
SELECT found();
-- => a 20-20

-- case the_later_row_wins_a_tie
ALTER TABLE r ADD n bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;
CALL put('x 0=20 60=99');
CALL put('x 60=21 90=20');
CALL spec('{"hot": "x > 50"}');
SELECT found();
-- => none

-- case a_burst_contains_its_last_event
CALL put('e 0=1 1=1 2=1');
CALL spec('{"e": {"merge_gap": "2 min"}}');
SELECT found(), (SELECT count(*) FROM predrel.episodes('s') JOIN r ON span @> at);
-- => a 0-2|3

-- case signals_need_only_be_named
CALL put('temp 0=20 10=90 20=20');
SELECT predrel.define('s', '{"source": "r", "stamp": "at", "key": "k", "process": "s", "value": "v", "processes": {"hot": "temp > hi", "hi": "80"}}');
SELECT found(), predrel.define('s', predrel.definition('s'));
-- => a 10-20|f
SELECT predrel.define('s', '{"source": "r", "stamp": "at", "key": "k", "processes": {"hot": {"formula": "v > 50", "measures": {"peak": "max(v)"}}}}');
SELECT found();
-- => a 10-20 peak=90

-- case ambiguous_input_is_named
CALL spec('{"hot": {"formula": "x > 50", "min_duration": 30}}');
-- => error: min_duration
CALL spec($${"month": {"formula": "x > 0", "split_by": "period('1M')"}}$$);
-- => error: 1M
SELECT count(*) FROM predrel.match('hot', 'SELECT to_timestamp(1709280000000) AS stamp, true AS hot');
-- => error: millisecond
SET timezone = 'Europe/Berlin';
SELECT count(*) FROM predrel.match('hot', $$SELECT timestamp '2024-03-31 02:30' AS stamp, true AS hot$$);
-- => error: AT TIME ZONE

-- case a_signal_of_any_ordered_type_has_extremes
CALL put('x 0=1 10=3 20=2 30=1');
CREATE TYPE level AS ENUM ('ok', 'warning', 'critical');
ALTER TABLE r ALTER v TYPE level USING (enum_range(NULL::level))[v];
CALL spec($${"bad": {"formula": "x > 'ok'", "measures": {"worst": "max(x)", "least": "min(x)"}}}$$);
SELECT found();
-- => a 10-30 least=warning worst=critical
CALL spec($${"recent": "max(x, '5 min') = 'critical'"}$$);
SELECT found();
-- => a 10-25
SELECT predrel.maintain('s');
INSERT INTO r VALUES ('a', 'x', t(40), 'warning'), ('a', 'x', t(40), 'critical'), ('a', 'x', t(50), 'ok'), ('a', 'x', t(60), 'ok');
SELECT live();
-- => a 10-25; a 40-55

-- case intervals_times_and_booleans_keep_their_types
CALL put('x 0=2 10=10 20=0');
CALL spec($${"x": {"value": "v * interval '1 day'"}, "long": "x > '3 days'"}$$);
SELECT found();
-- => a 10-20
CALL spec($${"x": {"value": "at + v * interval '1 min'"}, "due": {"formula": "x > '2024-03-01 00:05Z'", "measures": {"first": "min(x)"}}}$$);
SELECT found();
-- => a 10- first=20
CALL spec('{"x": {"value": "v > 5"}, "began": "x AND NOT prev(x)"}');
SELECT found();
-- => a 10-20
CALL spec('{"x": {"value": "v > 5"}}', '{"pattern": "x"}');
SELECT jsonb_agg(slots['x']['value'] ORDER BY start)::text FROM predrel.episodes('s');
-- => [false, true, false]

-- case a_value_that_is_equal_in_its_type_is_no_change
CREATE EXTENSION citext;
CALL put('x 0=1 10=2 20=3');
ALTER TABLE r ALTER v TYPE citext USING ('{Run,RUN,Stop}'::citext[])[v];
CALL spec('{"mode": {"formula": "true", "split_by": "x"}}');
SELECT found();
-- => a 0-20; a 20-
CALL spec($${"running": "x = 'run'"}$$);
SELECT found();
-- => a 0-20

-- case numeric_totals_are_exact
CALL put('x 0=1000.1 10=-1000 20=0.2; y 0=5000 10=5000.1 20=5000.3');
ALTER TABLE r ALTER v TYPE numeric;
CALL spec('{"all": {"formula": "true", "measures": {"a": "sum(x)", "b": "increase(y)", "c": "avg(x)", "d": "round(max(x))"}}}');
SELECT (slots['all'] - '{start,finish}'::text[])::text FROM predrel.episodes('s');
-- => {"a": 0.3, "b": 0.3, "c": 0.1, "d": 1000}

-- case a_division_by_zero_is_null_everywhere
CALL put('x 0=4 10=0 20=4; e 5=1 15=1');
CALL spec('{"low": "8 / x < 3 AND 8 % x::int = 0 AND mod(8, x::numeric) = 0"}');
SELECT found();
-- => a 0-10; a 20-
CALL spec('{}', $${"pattern": "x precedes first e where (interval '1 h' / x.value > '1 min')"}$$);
SELECT found();
-- => a 0-5

-- case nan_leaves_a_process_unknown
CALL put('p 0=0 10=NaN 20=0 30=9 40=NaN 50=0');
CALL spec('{"off": "NOT p"}');
SELECT found();
-- => a 0-10; a 20-30; a 50-
CALL spec('{"p": {"releases": "v < 0"}}');
SELECT found();
-- => a 30-40
CALL spec($${"p": {"holds": "v = 'NaN'"}}$$);
SELECT found();
-- => a 10-20; a 40-50

-- case words_among_numbers
CALL put('p 0=20 10=90 20=1 30=20');
ALTER TABLE r ALTER v TYPE text USING replace(v::text, '1', 'unavailable');
CALL spec('{"p": {"holds": "v::float8 > 50"}}');
SELECT found();
-- => error: predrel.number
CALL spec('{"p": {"holds": "predrel.number(v) > 50"}}');
SELECT found();
-- => a 10-20
SELECT predrel.number(U&' 1.5e2\00A0'), predrel.number(''), predrel.number('1,5'), predrel.number('1e999'), predrel.number(NULL);
-- => 150.0|nan|nan|nan|

-- case a_constant_serves_everywhere
CALL put('x 0=20 10=90 20=75 30=20');
CALL spec('{"hi": "80", "lo": "hi - 10", "armed": "true",
            "hot": {"formula": "armed AND x > hi", "releases": "x < lo", "keep_if": "max(x) > hi",
                    "measures": {"over": "max(x) - hi", "set": "at_start(hi)"}}}');
SELECT predrel.maintain('s');
CALL put('x 40=81');
CALL put('x 50=0');
SELECT found(), live() = found(), stale();
-- => a 10-30 over=10 set=80; a 40-50 over=1 set=80|t|f
CALL spec($${"day": {"formula": "true", "split_by": "period('1 day')"}}$$);
-- => error: name a process

-- case maintain_says_when_keep_if_must_wait
CALL spec('{"hot": {"formula": "x > 50", "keep_if": "avg(x) > 100"}}');
SELECT predrel.maintain('s');
-- => message: can't be decided before
CALL spec('{"hot": {"formula": "x > 50", "keep_if": "max(x) > 100"}}');
SELECT predrel.maintain('s');
CALL put('x 0=60 10=120');
SELECT live();
-- => a 0-

-- case alternatives_can_be_monitored
CALL spec('{"hot": "x > 50", "cold": "x < 0"}');
SELECT predrel.maintain('s');
CALL put('x 0=20 10=90 20=-5');
CALL put('x 30=20');
SELECT live(), (SELECT count(*) FROM predrel_live.s WHERE slots['hot'] = 'null');
-- => a 10-20; a 20-30|1
CALL spec('{"hot": "x > 50", "cold": "x < 0"}', '{"pattern": "hot any cold"}');
SELECT found();
-- => a 10-30

-- case a_log_is_current_by_any_row_of_its_source
CALL go_live();
CALL put('x -20000=20', 'dead');
CALL spec('{"x": {"max_silence": "15 min"}, "silent": "x IS NULL"}');
SELECT predrel.create_view('s', 'silences');
SELECT found(), shown($$predrel.episodes('s', ended => false)$$);
-- => none|dead -19985-
CALL put('other 59=1', 'another');
SELECT found(), shown($$predrel.episodes('s', keys => '{dead}')$$), (SELECT count(*) FROM silences WHERE key = 'dead');
-- => dead -19985-|dead -19985-|1
SELECT count(*) FROM predrel.match('silent', 'SELECT s AS process, at AS stamp, v AS value FROM r',
                                   options => '{"x": {"max_silence": "15 min"}, "silent": "x IS NULL"}');
-- => 1
SELECT count(*) FROM predrel.episodes('s', as_of => now(), ended => true);
-- => error: only one

-- case a_current_log_has_no_silence_in_the_future
CALL go_live();
CALL put('p 50=1');
CALL put('p 0=1 100=1', 'planned');
CALL spec($${"p": {"max_silence": "2 h", "min_duration": "5 min", "keep_if": "duration() > '5 min'", "measures": {"n": "count(x)"}}}$$);
SELECT found();
-- => a 50- n=0; planned 0- n=0

-- case a_serial_key_decides_ties_and_stays_hidden
ALTER TABLE r ADD n serial, ADD PRIMARY KEY (at, n);
CALL spec('{}', '{"pattern": "p"}');
SELECT predrel.maintain('s'), predrel.create_view('s', 'runs');
CALL put('p 0=1 10=1');
CALL put('p 10=0');
SELECT found(), live(), (SELECT ids::text || (slots['p'] ? 'id') FROM predrel_live.s),
       (SELECT id FROM predrel.intervals('s', 'p')), (SELECT count(*) FROM runs, jsonb_object_keys(to_jsonb(runs)));
-- => a 0-10|a 0-10|{NULL}false||3

-- case a_span_contains_the_instant_that_ends_it
CALL put('p 0=1 5=0; e 10=1');
CALL spec('{}', '{"pattern": "p precedes e"}');
SELECT span @> t(10), m(finish), (SELECT count(*) FROM predrel.episodes('s', since => t(10))) FROM predrel.episodes('s');
-- => t|10|1

-- case names_of_a_wide_table
CREATE TABLE w (at timestamptz, "Temp" real, door boolean);
INSERT INTO w VALUES (t(0), 20, false), (t(10), 90, false), (t(20), 90, true);
SELECT predrel.define('s', '{"source": "w", "stamp": "at", "description": "hot and shut", "processes": {
    "hot": {"formula": "temp > 50 AND NOT door", "description": "call Maintenance"}}}');
SELECT predrel.maintain('s');
SELECT found(), predrel.definition('s') #>> '{processes,Temp,value}', predrel.definition('s') #>> '{processes,door,holds}';
-- => 10-20|"Temp"|door
SELECT predrel.define('s', predrel.definition('s') #- '{processes,hot,description}' || '{"description": "new"}');
-- => t
SELECT stale(), (SELECT description FROM predrel.spec);
-- => f|new
SELECT predrel.define('t', '{"source": "w", "stamp": "at", "pattern": "door"}');
-- => t

-- case names_of_a_long_table
CALL put('AHU1.SAT 0=20 10=90');
SELECT predrel.define('s', '{"source": "r", "stamp": "at", "process": "s", "value": "v", "processes": {
    "AHU1.SAT": {"max_silence": "15 min"}, "hot": "\"AHU1.SAT\" > coalesce(setpoint, 50)"}}');
-- => message: process "setpoint" has no rows
SELECT found();
-- => 10-25
SELECT predrel.define('s', '{"source": "r", "stamp": "at", "value": "v", "processes": {"hot": "x > 50"}}');
-- => error: "process": "tag"

-- case local_times_at_a_change_of_the_clocks
SET timezone = 'Europe/Berlin';
CREATE TABLE w (at timestamp PRIMARY KEY, v int);
SELECT predrel.define('s', '{"source": "w", "stamp": "at", "processes": {"hot": "v > 50"}}');
INSERT INTO w SELECT at, 99 FROM generate_series(timestamp '2023-10-28', '2023-10-30', '10 min') at;
SELECT found();
-- => message: exists twice
SELECT predrel.maintain('s');
INSERT INTO w VALUES ('2024-03-31 02:30', 0);
-- => message: does not exist
SELECT finish = timestamptz '2024-03-31 02:30', stale() FROM predrel_live.s;
-- => t|f
SELECT found();
-- => error: AT TIME ZONE

-- case slips_are_named
CALL spec('{"hot": "x == 50"}');
-- => error: Write = to test
CALL spec('{"p": {"holds": "v == 1"}}');
-- => error: Write = to test
CALL spec('{"hot": "AHU1.SAT > x"}');
-- => error: "AHU1.SAT"
CALL spec('{"hot": "AHU.1.SAT > x"}');
-- => error: needs double quotes
CALL spec($${"hot": "avrg(x, '5 min') > 50"}$$);
-- => error: Did you mean "avg"?
CALL spec('{"hot": "x > 50"}', '{"source": "(SELECT * FROM r)"}');
-- => error: CREATE VIEW
CALL spec('{"x": {"shift_start": "5 min"}, "hot": "x > 50"}');
-- => error: ago(x
CALL spec($${"hot": "avg(x, '30') > 50"}$$);
-- => error: has no unit: '30'
CALL spec('{"x": {"interpolation": "cubic"}, "hot": "x > 50"}');
-- => error: "cubic"
CALL spec('{"p": {"interpolation": "none"}}');
-- => error: a value
CALL spec('{"all": {"formula": "true", "measures": {"n": "increase(x, 65536)"}}}');
-- => error: wrap =>
CALL spec('{"x": {"interpolation": " None "}, "hot": {"formula": "x > 50", "merge_gap": 0}}');

-- case a_long_name_is_not_cut
CALL put('x 0=90; y 0=20');
SELECT predrel.define('s', jsonb_build_object('source', 'r', 'stamp', 'at', 'processes', jsonb_build_object(
    name || 'x', '{"filter": "s = ''x''", "value": "v"}'::jsonb, name || 'y', '{"filter": "s = ''y''", "value": "v"}'::jsonb,
    'hot', format('"%sx" > "%1$sy"', name)))) FROM repeat('Building 7/', 8) name;
SELECT found();
-- => 0-
