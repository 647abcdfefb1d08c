# No lock of an operator, a migration or the worker fails or holds up a write to a maintained monitor.
# Its rows are queued instead.

setup
{
    CREATE TABLE log (unit text, at timestamptz, value float8);
    CREATE INDEX ON log (unit, at);
    DO $$BEGIN PERFORM predrel.define('s', jsonb_build_object('source', 'log', 'stamp', 'at', 'key', 'unit',
                                      'processes', jsonb_build_object('hot', 'value > 50'))); END$$;
    CREATE PROCEDURE put(hour int, value int) LANGUAGE sql
        AS 'INSERT INTO log VALUES (''a'', to_timestamp(hour * 3600), value)';
    CALL put(1, 60);
    CREATE TABLE limits (LIKE log);
    CREATE TABLE other (LIKE log INCLUDING ALL);
    CREATE INDEX ON limits (unit, at);
    INSERT INTO limits VALUES ('a', 'epoch', 50);
    DO $$BEGIN PERFORM predrel.define('two', jsonb_build_object('stamp', 'at', 'key', 'unit', 'processes',
        jsonb_build_object('x', jsonb_build_object('source', 'other', 'value', 'value'), 'over', 'x > top',
                           'top', jsonb_build_object('source', 'limits', 'value', 'value')))),
                       predrel.maintain('two'); END$$;
    DO $$BEGIN PERFORM predrel.maintain('s'); END$$;
}

teardown
{
    DELETE FROM predrel.spec;
    DROP TABLE log, limits, other, predrel_live.s, predrel_live.two;
    DROP PROCEDURE put;
}

session operator
step lock_row { BEGIN; SELECT solution_id FROM predrel_live.s FOR UPDATE; }
step alter_live_table { BEGIN; ALTER TABLE predrel_live.s ADD note text; }
step refresh { BEGIN; SELECT predrel.refresh('s'); }
# The second row repeats a time, so that the key cannot sleep through this step.
step write_first { CALL put(2, 70); CALL put(2, 70); }
step alter_other_source { BEGIN; ALTER TABLE limits ADD note text; }
step advance { BEGIN; SELECT predrel.advance('s', to_timestamp(2 * 3600)); }
step work_on_another_key { BEGIN; INSERT INTO log VALUES ('b', 'epoch', 1); SELECT predrel.drain('s'); }
step drain_two { SELECT predrel.drain('two'); }
step end { COMMIT; }
step drain { SELECT predrel.drain('s'); }

session writer
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM log; }
step clear { CALL put(3, 20); }
step write_again { CALL put(4, 20); }
step write_other { INSERT INTO other VALUES ('a', to_timestamp(3600), 60); }
step show_two { SELECT (SELECT count(*) FROM predrel_live.two), queue_length FROM predrel.status WHERE spec = 'two'; }
step commit { COMMIT; }
step count_queue { SELECT queue_length FROM predrel.status WHERE spec = 's'; }
step show { SELECT solution_id, extract(epoch FROM finish)::int / 3600 AS finish, queue_length, stale
            FROM predrel_live.s, predrel.status WHERE spec = 's'; }

# The tester reports a step as waiting only if it looks during the short wait, so (*) has it do so always.
permutation lock_row clear(*) show end drain show
permutation alter_live_table clear(*) count_queue end drain show
permutation refresh clear(*) show end write_again show
permutation begin_repeatable write_first clear commit show drain show
permutation alter_other_source write_other(*) show_two end drain_two show_two
# The worker takes the locks of an advance if it has a delay or a queue, and otherwise those of some keys.
permutation advance clear(*) show end drain show
permutation work_on_another_key clear show end
