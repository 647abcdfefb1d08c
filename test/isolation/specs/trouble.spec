# No lock of an operator or a migration fails or holds up a write to a maintained monitor. Its rows are queued instead.

setup
{
    CREATE TABLE log (unit text, at timestamptz, value float8);
    CREATE INDEX ON log (unit, at);
    DO $$BEGIN PERFORM predrel.define('s', jsonb_build_object('source', 'log', 'stamp', 'at', 'key', 'unit',
                                      'processes', jsonb_build_object('hot', 'value > 50'))); END$$;
    CREATE PROCEDURE put(hour int, value int) LANGUAGE sql
        AS 'INSERT INTO log VALUES (''a'', to_timestamp(hour * 3600), value)';
    CALL put(1, 60);
    DO $$BEGIN PERFORM predrel.maintain('s'); END$$;
}

teardown
{
    DELETE FROM predrel.spec;
    DROP TABLE log, predrel_live.s;
    DROP PROCEDURE put;
}

session operator
step lock_row { BEGIN; SELECT solution_id FROM predrel_live.s FOR UPDATE; }
step alter_live_table { BEGIN; ALTER TABLE predrel_live.s ADD note text; }
step refresh { BEGIN; SELECT predrel.refresh('s'); }
step write_first { CALL put(2, 70); }
step end { COMMIT; }
step drain { SELECT predrel.drain('s'); }

session writer
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM log; }
step clear { CALL put(3, 20); }
step write_again { CALL put(4, 20); }
step commit { COMMIT; }
step count_queue { SELECT queue_length FROM predrel.status; }
step show { SELECT solution_id, extract(epoch FROM finish)::int / 3600 AS finish, queue_length, stale
            FROM predrel_live.s, predrel.status; }

# The tester reports a step as waiting only if it looks during the short wait, so (*) has it do so always.
permutation lock_row clear(*) show end drain show
permutation alter_live_table clear(*) count_queue end drain show
permutation refresh clear(*) show end write_again show
permutation begin_repeatable write_first clear commit show drain show
