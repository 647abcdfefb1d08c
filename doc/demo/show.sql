CREATE FUNCTION clock(t intervalts) RETURNS text LANGUAGE sql
RETURN to_char(predrel.start_latest(t), 'HH24:MI') || CASE WHEN predrel.is_ongoing(t) THEN ' until now'
                                                           ELSE to_char(predrel.end_latest(t), ' "to" HH24:MI') END;

\echo
\echo The table "reading" has a morning of temperature, smoke and door readings from three rooms.
\echo Where was a room hot, smoke began before it cooled, and no door opened during the smoke?
\echo
SELECT pattern FROM predrel.spec;
SELECT key AS room, clock(spans[1]) AS hot, clock(spans[2]) AS smoky FROM predrel.detect('fire') ORDER BY span;
\pset format unaligned
\pset tuples_only on
SELECT predrel.timeline('fire');
SELECT predrel.monitor('fire') AS live_table \gset
\pset format aligned
\pset tuples_only off

\echo
\echo Now live: predrel.monitor has put a trigger on the table. The store is hot again, and more readings arrive.
\echo
\set ECHO queries
INSERT INTO reading VALUES ('store', 'temp', '2024-03-01 12:01+00', 71), ('store', 'smoke', '2024-03-01 12:01+00', 0.6);
INSERT INTO reading VALUES ('store', 'temp', '2024-03-01 12:05+00', 64), ('store', 'smoke', '2024-03-01 12:05+00', 0.1);
SELECT solution_id, key, clock(spans[1]) AS hot, clock(spans[2]) AS smoky FROM predrel_live.fire ORDER BY 1;
\set ECHO none
\echo No alarm yet: the door has not reported. When it does, the alarm appears with that commit.
\echo
\set ECHO queries
INSERT INTO reading VALUES ('store', 'door', '2024-03-01 12:05+00', 0);
SELECT solution_id, key, clock(spans[1]) AS hot, clock(spans[2]) AS smoky FROM predrel_live.fire ORDER BY 1;
\set ECHO none
