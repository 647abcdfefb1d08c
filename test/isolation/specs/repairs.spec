# A repair counts each row once, whatever another writer of its key, a drain or an advance does meanwhile.

setup
{
    CREATE TABLE log (unit text, at timestamptz, value float8);
    CREATE INDEX ON log (unit, at);
    INSERT INTO predrel.spec(name) VALUES ('s');
    INSERT INTO predrel.process(spec, name, source, stamp, key, value) VALUES ('s', 'x', 'log', 'at', 'unit', 'value');
    INSERT INTO predrel.process(spec, name, formula, measures)
    VALUES ('s', 'hot', 'x > 50', jsonb_build_object('n', 'count(x)'));
    CREATE PROCEDURE put(unit text, hour int, value int) LANGUAGE sql
        AS 'INSERT INTO log VALUES (unit, to_timestamp(hour * 3600), value)';
    CALL put('a', 1, 60);
    CALL put('a', 5, 60);
    DO $$BEGIN PERFORM predrel.maintain('s', changes => true); END$$;
}

teardown
{
    DELETE FROM predrel.spec;
    DROP TABLE log, predrel_live.s;
    DROP PROCEDURE put;
}

session repairer
step write_late { BEGIN; CALL put('a', 3, 70); }
step repair { SELECT predrel.drain('s'); }
step commit_late { COMMIT; }
step take_first { BEGIN; SELECT kind FROM predrel.take_changes('s'); }
step give_back { ROLLBACK; }

session writer
step begin { BEGIN; }
step begin_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM log; }
step write_on { CALL put('a', 6, 60); }
step write_late_too { CALL put('a', 2, 60); }
step write_other_key { CALL put('b', 6, 60); CALL put('b', 4, 60); }
step commit { COMMIT; }

session owner
step queue { DO $$BEGIN PERFORM predrel.maintain('s', queued => true, changes => true); END$$; }
step begin_drain { BEGIN; SELECT predrel.drain('s'); }
step begin_advance { BEGIN; SELECT predrel.advance('s', to_timestamp(7 * 3600)); }
step end { COMMIT; }
step take { SELECT kind FROM predrel.take_changes('s'); }
step compare { SELECT predrel.advance('s', to_timestamp(7 * 3600));
    SELECT key, solution_id, l.slots['hot']['n'] AS n, l.slots = e.slots AS same, (SELECT stale FROM predrel.status)
    FROM predrel_live.s l FULL JOIN predrel.episodes('s', as_of => to_timestamp(7 * 3600)) e USING (key) ORDER BY key; }

# A writer of the same key waits, whether its row was written before the repair or after.
permutation begin write_on write_late repair commit commit_late compare
permutation write_late repair write_late_too commit_late compare
permutation begin_repeatable write_late commit_late write_late_too commit compare
# A writer of another key does not.
permutation write_late repair write_other_key commit_late compare
permutation write_late repair begin_advance commit_late end compare
permutation write_late begin_advance commit_late end compare
# A row that is queued during a drain is left to the next.
permutation queue write_late commit_late begin write_on begin_drain commit write_late_too end compare
permutation queue write_late repair write_on begin_drain commit_late end compare
# Takers wait for each other.
permutation take_first take give_back
