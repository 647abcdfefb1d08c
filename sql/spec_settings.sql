\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
-- A spec runs under the settings that it was stored with.
CREATE FUNCTION threshold() RETURNS int LANGUAGE sql RETURN 50;
UPDATE predrel.process SET holds = 'value > threshold()', filter = filter || $$ AND at < '03/01/2024 10:45'$$ WHERE name = 'hot';
UPDATE predrel.spec SET pattern = $$hot any smoky lag <= '-1 day 25 hours'$$;
CREATE SCHEMA hostile;
CREATE FUNCTION hostile.threshold() RETURNS int LANGUAGE sql RETURN 1000;
CREATE FUNCTION hostile.never(text, text) RETURNS boolean LANGUAGE sql RETURN false;
CREATE OPERATOR hostile.= (LEFTARG = text, RIGHTARG = text, FUNCTION = hostile.never);
CREATE TYPE hostile.intervalts AS (x int);
CREATE TABLE hostile.reading ();
CREATE TEMPORARY TABLE spec ();
SET LOCAL search_path = hostile, pg_temp, pg_catalog;
SET LOCAL timezone = 'Asia/Tokyo';
SET LOCAL datestyle = 'SQL, DMY';
SET LOCAL intervalstyle = 'sql_standard';
SELECT key, span, ids FROM predrel.detect('fire');
SELECT predrel.create_view('fire', 'fires');
SELECT key, hot_id FROM fires;
-- The caller's settings come back, also after an error.
UPDATE predrel.process SET holds = '1 / (id - id) > 0';
SELECT * FROM predrel.detect('fire');
SELECT current_setting('search_path') AS path, current_setting('timezone') AS zone, current_setting('datestyle') AS style;
DELETE FROM predrel.spec;
SELECT count(*) FROM predrel.process;
ROLLBACK;
