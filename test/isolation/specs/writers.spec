# Writers of one key take turns, in whatever order they wrote. Those of different keys do not wait.

setup
{
    CREATE TABLE reading (room text, sensor text, at timestamptz, value float8);
    INSERT INTO predrel.spec(name, pattern) VALUES ('fire', 'hot intersects smoky');
    INSERT INTO predrel.process(spec, name, source, stamp, filter, holds, key) VALUES
        ('fire', 'hot', 'reading', 'at', $$sensor = 'temp'$$, 'value > 0', 'room'),
        ('fire', 'smoky', 'reading', 'at', $$sensor = 'smoke'$$, 'value > 0', 'room');
    CREATE PROCEDURE put(room text, sensor text) LANGUAGE sql AS 'INSERT INTO reading VALUES (room, sensor, ''epoch'', 1)';
    SELECT predrel.monitor('fire');
}

teardown
{
    DELETE FROM predrel.spec;
    DROP TABLE reading, predrel_live.fire;
    DROP PROCEDURE put;
}

session one
setup { BEGIN; }
step lab_temp { CALL put('lab', 'temp'); }
step hall_temp { CALL put('hall', 'temp'); }
step one_drains { SELECT predrel.drain('fire'); }
step one_commits { COMMIT; }
step one_aborts { ROLLBACK; }

session two
setup { BEGIN; }
step two_repeatable { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; }
step two_serializable { SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; }
step hall_smoke { CALL put('hall', 'smoke'); }
step lab_smoke { CALL put('lab', 'smoke'); }
step two_commits { COMMIT; }
step compare { SELECT predrel.advance('fire', 'epoch');
    SELECT key, l.spans = d.spans AS same FROM predrel_live.fire l FULL JOIN predrel.detect('fire', as_of => 'epoch') d USING (key) ORDER BY key; }

permutation lab_temp hall_smoke hall_temp lab_smoke one_commits two_commits compare
permutation lab_temp one_drains hall_smoke two_commits hall_temp one_commits compare
permutation lab_temp one_drains lab_smoke two_commits one_commits compare
permutation lab_temp one_drains lab_smoke two_commits one_aborts compare
permutation two_repeatable lab_smoke lab_temp one_commits two_commits compare
permutation two_serializable lab_smoke lab_temp one_drains two_commits one_commits compare
