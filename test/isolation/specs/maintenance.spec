# A row that is in flight while a monitor starts, refreshes or advances is counted exactly once.

setup
{
    CREATE TABLE reading (room text, sensor text, at timestamptz, value float8);
    INSERT INTO predrel.spec(name, pattern) VALUES ('fire', 'hot intersects smoky');
    INSERT INTO predrel.process(spec, name, source, stamp, filter, holds, key) VALUES
        ('fire', 'hot', 'reading', 'at', $$sensor = 'temp'$$, 'value > 0', 'room'),
        ('fire', 'smoky', 'reading', 'at', $$sensor = 'smoke'$$, 'value > 0', 'room');
    CREATE PROCEDURE put(room text, sensor text) LANGUAGE sql AS 'INSERT INTO reading VALUES (room, sensor, ''epoch'', 1)';
    CALL put('lab', 'temp');
}

teardown
{
    DELETE FROM predrel.spec;
    DROP TABLE reading, predrel_live.fire;
    DROP PROCEDURE put;
}

session writer
step begin_writing { BEGIN; CALL put('lab', 'smoke'); }
step end_writing { COMMIT; }
step begin_advancing { BEGIN; SELECT predrel.advance('fire', '1969-01-01 00:00+00'); }
step advance_again { SELECT predrel.advance('fire', 'epoch'); }
step begin_feeding { BEGIN; CALL put('lab', 'smoke');
    SELECT key FROM predrel.feed('fire', 'smoky', 'epoch'::timestamptz, holds => true, key => 'lab'); }

session owner
step monitor { SELECT predrel.monitor('fire'); }
step monitor_queued { SELECT predrel.monitor('fire', queued => true); }
step monitor_fed { SELECT predrel.monitor('fire', queued => true, triggers => false); }
step edit { SET client_min_messages = error; UPDATE predrel.spec SET pattern = 'smoky intersects hot'; RESET client_min_messages; }
step begin { BEGIN; }
step refresh { SELECT predrel.refresh('fire'); }
step drain { SELECT predrel.drain('fire'); }
step advance { SELECT predrel.advance('fire', 'epoch'); }
step unmonitor { SELECT predrel.unmonitor('fire'); }
step commit { COMMIT; }
step missed { SELECT reason, process FROM predrel.missed; }
step live { SELECT key FROM predrel_live.fire; }
step compare { SELECT predrel.advance('fire', 'epoch');
    SELECT key, l.spans = d.spans AS same FROM predrel_live.fire l FULL JOIN predrel.detect('fire', as_of => 'epoch') d USING (key) ORDER BY key; }

permutation begin_writing monitor end_writing compare missed
permutation monitor begin_writing refresh end_writing compare missed
permutation monitor begin_writing begin refresh end_writing commit compare missed
permutation monitor begin_writing begin advance end_writing commit missed refresh compare
permutation monitor begin_writing unmonitor end_writing live
# A refresh that replaces the monitor waits for those at work on it, and those that wait get the new one.
permutation monitor edit begin_writing end_writing begin_advancing refresh advance_again end_writing compare missed
permutation monitor_fed edit begin refresh begin_feeding commit end_writing compare missed
# A queued writer waits for nothing.
permutation monitor_queued begin drain begin_writing end_writing commit compare missed
permutation monitor_queued begin_writing begin refresh end_writing commit compare missed
