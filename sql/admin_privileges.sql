\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
-- Sources are read with the rights of the caller, not those of the spec's owner.
\set VERBOSITY terse
CREATE ROLE regress_reader;
SELECT predrel.create_view('fire', 'fires');
GRANT SELECT ON fires TO regress_reader;
SET LOCAL ROLE regress_reader;
SELECT * FROM predrel.detect('fire');
SELECT * FROM predrel.intervals('fire', 'hot');
SELECT * FROM predrel.explain('fire');
SELECT predrel.timeline('fire');
SELECT predrel.validate('fire');
SELECT * FROM predrel.match('temp', 'SELECT sensor AS process, at AS stamp FROM reading');
TABLE fires;
-- Every column that an expression uses needs a grant.
RESET ROLE;
GRANT SELECT (room, sensor, at, id) ON reading TO regress_reader;
SET LOCAL ROLE regress_reader;
SELECT * FROM predrel.detect('fire');
INSERT INTO predrel.spec(name) VALUES ('probe');
INSERT INTO predrel.process(spec, name, source, stamp) VALUES ('probe', 'p', 'reading', 'at');
SELECT count(*) FROM predrel.detect('probe');
UPDATE predrel.process SET filter = 'value > 50' WHERE spec = 'probe';
SELECT count(*) FROM predrel.detect('probe');
UPDATE predrel.process SET filter = NULL, id = 'reading::text' WHERE spec = 'probe';
SELECT count(*) FROM predrel.detect('probe');
UPDATE predrel.process SET id = '(SELECT max(value) FROM reading)' WHERE spec = 'probe';
SELECT count(*) FROM predrel.detect('probe');
-- Row security hides rows before any expression sees them.
RESET ROLE;
GRANT SELECT ON reading TO regress_reader;
ALTER TABLE reading ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_hall ON reading USING (room = 'hall');
CREATE FUNCTION leak(room text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE COST 0.0001
AS $$ BEGIN ASSERT room = 'hall', 'saw a hidden row'; RETURN true; END $$;
SET LOCAL ROLE regress_reader;
SELECT key, id FROM predrel.intervals('fire', 'hot');
TABLE fires;
UPDATE predrel.process SET id = NULL, filter = 'leak(room)' WHERE spec = 'probe';
SELECT count(*) FROM predrel.detect('probe');
SET LOCAL row_security = off;
SELECT count(*) FROM predrel.detect('probe');
ROLLBACK;
