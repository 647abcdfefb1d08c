# No transaction of an operator or of a pager holds up a writer, or sends its rows to the queue.

setup
{
    CREATE TABLE log (unit text, at timestamptz, value float8);
    CREATE INDEX ON log (unit, at);
    CREATE PROCEDURE put(hour int, value int) LANGUAGE sql
        AS 'INSERT INTO log VALUES (''a'', to_timestamp(hour * 3600), value)';
    DO $$BEGIN
        PERFORM predrel.define('s', jsonb_build_object('source', 'log', 'stamp', 'at', 'key', 'unit', 'processes',
            jsonb_build_object('hot', jsonb_build_object('formula', 'value > 50',
                                                         'measures', jsonb_build_object('severity', 'max(value)')))));
        PERFORM predrel.maintain('s', changes => true);
    END$$;
    CALL put(1, 60);
}

teardown
{
    DELETE FROM predrel.spec;
    DROP TABLE log, predrel_live.s;
    DROP PROCEDURE put;
}

session operator
step acknowledge { BEGIN; SELECT predrel.acknowledge('s', 1); }
step shelve { BEGIN; SELECT FROM predrel.shelve('s', 'a', 'infinity'); }
step unshelve { BEGIN; SELECT FROM predrel.shelve('s', 'a', now()); }
step take { BEGIN; SELECT kind, solution_id FROM predrel.take_all_changes(); }
step list { BEGIN; SELECT state FROM predrel.alarms; }
step end { COMMIT; }

session writer
step worsen { CALL put(2, 90); }
step clear { CALL put(3, 0); }
step raise { CALL put(4, 60); }
step clear_again { CALL put(5, 0); }
step show { SELECT queue_length, ARRAY(SELECT solution_id || ' ' || state FROM predrel.alarms ORDER BY 1) AS alarms
            FROM predrel.status; }

session colleague
step acknowledge_too { SELECT predrel.acknowledge('s', 1); }

# An escalation that the operator has not seen still awaits one.
permutation acknowledge worsen end show
permutation acknowledge clear acknowledge_too end show
permutation shelve worsen clear raise end show
permutation take worsen clear end show
permutation list worsen clear end show
# The alarm is released while it ends, so the pager must hear of both.
permutation shelve end clear raise unshelve clear_again end take end
