\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
SELECT * FROM predrel.detect('fier'); \echo :SQLSTATE
SELECT * FROM predrel.detect(NULL); \echo :SQLSTATE
SELECT * FROM predrel.detect('fire', mode => 'frist'); \echo :SQLSTATE
SELECT * FROM predrel.detect('fire', since => '2024-03-02', until => '2024-03-01'); \echo :SQLSTATE
SELECT * FROM predrel.detect('fire', max_solutions => -1); \echo :SQLSTATE
SELECT * FROM predrel.intervals('fire', 'smokey'); \echo :SQLSTATE
SELECT * FROM predrel.explain('flood'); \echo :SQLSTATE
SELECT predrel.timeline('fire', format => 'png'); \echo :SQLSTATE
SELECT predrel.timeline('fire', since => '2024-03-01', until => '2024-03-01'); \echo :SQLSTATE
-- Makes one change, which the error then undoes.
CREATE PROCEDURE validate_after(change text) LANGUAGE plpgsql AS $$ BEGIN EXECUTE change; PERFORM predrel.validate('fire'); END $$;
\set SHOW_CONTEXT never
CALL validate_after($$UPDATE predrel.process SET holds = 'valeu > 50'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.process SET holds = 'value'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.process SET holds = 'max(value) > 50'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.process SET holds = 'true; DROP TABLE reading'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.process SET holds = 'true FROM reading'$$);
CALL validate_after($$UPDATE predrel.process SET filter = ''$$);
CALL validate_after($$UPDATE predrel.process SET key = 'room, sensor'$$);
CALL validate_after($$UPDATE predrel.process SET key = 'id' WHERE name = 'hot'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.process SET finish = 'at'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.process SET holds = NULL, releases = 'value < 40'$$);
CALL validate_after($$UPDATE predrel.process SET max_silence = '0'$$);
CALL validate_after($$UPDATE predrel.process SET clock_error = '-1 s'$$);
CALL validate_after($$UPDATE predrel.process SET absent = true$$);
CALL validate_after($$UPDATE predrel.process SET absent = name = 'hot', key = CASE name WHEN 'hot' THEN key END$$);
CALL validate_after($$DELETE FROM predrel.process$$);
CALL validate_after($$UPDATE predrel.relation SET b = 'smoke'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.relation SET max_gap = '1 month'$$);
CALL validate_after($$UPDATE predrel.relation SET min_lag = '1 s', max_lag = '-1 s'$$);
CALL validate_after($$UPDATE predrel.spec SET pattern = 'hot meets smokey'$$);
CALL validate_after($$UPDATE predrel.spec SET within = '365251 days'$$); \echo :SQLSTATE
CALL validate_after($$UPDATE predrel.spec SET time_zone = 'Mars/Olympus'$$);
CALL validate_after($$UPDATE predrel.spec SET pattern = 'hot precedes smoky'$$); \echo :SQLSTATE
UPDATE predrel.process SET key = 'id';
SELECT * FROM predrel.detect('fire', keys => '{lab}'); \echo :SQLSTATE
UPDATE predrel.process SET key = NULL;
SELECT * FROM predrel.detect('fire', keys => '{lab}'); \echo :SQLSTATE
ROLLBACK;
