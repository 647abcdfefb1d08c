\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
CREATE SCHEMA archive;
ALTER TABLE reading SET SCHEMA archive;
ALTER TABLE archive.reading RENAME TO log;
SELECT key, ids FROM predrel.detect('fire');
ALTER TABLE archive.log RENAME value TO val;
SELECT predrel.validate('fire'); \echo :SQLSTATE
ALTER TABLE archive.log RENAME val TO value;
ALTER TABLE archive.log ALTER at TYPE text;
SELECT predrel.validate('fire'); \echo :SQLSTATE
ALTER TABLE archive.log ALTER at TYPE timestamptz USING at::timestamptz;
CREATE TABLE reading AS TABLE archive.log;
DROP TABLE archive.log;
SELECT name, source, dropped_source FROM predrel.process ORDER BY name;
SELECT * FROM predrel.detect('fire'); \echo :SQLSTATE
UPDATE predrel.process SET source = 'reading';
SELECT key, ids FROM predrel.detect('fire');
CREATE MATERIALIZED VIEW snapshot AS TABLE reading;
UPDATE predrel.process SET source = 'snapshot';
SELECT key, ids FROM predrel.detect('fire');
CREATE SEQUENCE counter;
UPDATE predrel.process SET source = 'counter';
SELECT predrel.validate('fire'); \echo :SQLSTATE
ROLLBACK;
