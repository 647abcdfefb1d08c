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
\pset format aligned
\pset tuples_only off

\echo
\echo A formula combines sensors, and a measure says how bad it got. When was a room hot with its door shut?
\echo
\set ECHO queries
SELECT predrel.define('unattended', $${
    "source": "reading", "stamp": "at", "key": "room",
    "processes": {
        "temp": {"filter": "sensor = 'temp'", "value": "value"},
        "door": {"filter": "sensor = 'door'", "holds": "value = 1"},
        "hot":  {"formula": "temp > 50 AND NOT door", "measures": {"peak": "round(max(temp))"}}}}$$);
SELECT key, start::time, finish::time, slots['hot']['peak'] AS peak FROM predrel.episodes('unattended') ORDER BY 2;
\set ECHO none
CREATE INDEX ON reading (room, at);
CREATE VIEW alarm_changes AS
SELECT kind, solution_id, key, start::time, finish::time, slots['hot']['peak'] AS peak
FROM predrel.take_changes('unattended');

\echo Now live, with each change from predrel.take_changes. The store is still hot, so its alarm is raised at once.
\echo
\set ECHO queries
SELECT predrel.maintain('unattended', changes => true);
\set ECHO none
TABLE alarm_changes;
\echo A reading comes in late. The alarm is repaired in the same commit, and keeps its id.
\echo
\set ECHO queries
INSERT INTO reading VALUES ('store', 'temp', '2024-03-01 11:47:30+00', 93);
\set ECHO none
TABLE alarm_changes;
\echo Then the store cools.
\echo
\set ECHO queries
INSERT INTO reading VALUES ('store', 'temp', '2024-03-01 12:05+00', 24), ('store', 'door', '2024-03-01 12:05+00', 0);
\set ECHO none
TABLE alarm_changes;

\echo An alarm has levels, and a dead sensor is one too. These readings are stamped now.
\echo
\set ECHO queries
CREATE TABLE boiler (name text, at timestamptz, bar float8, PRIMARY KEY (name, at));
SELECT predrel.define('pressure', $${
    "source": "boiler", "stamp": "at", "key": "name", "processes": {
        "high": {"formula": "bar > 8", "measures": {"severity": "CASE WHEN max(bar) > 10 THEN 2 ELSE 1 END"}}}}$$),
    predrel.maintain('pressure', changes => true);
SELECT predrel.define('silent', $${
    "source": "boiler", "stamp": "at", "key": "name", "processes": {
        "bar": {"max_silence": "2 s"}, "dead": "bar IS NULL"}}$$),
    predrel.maintain('silent', changes => true);
INSERT INTO boiler VALUES ('west', now(), 9);
INSERT INTO boiler VALUES ('west', now(), 11);
SELECT predrel.acknowledge('pressure', 1, 'venting');
SELECT kind, slots['high']['severity'] AS severity, note FROM predrel.journal('pressure');
\set ECHO none
\echo Now the sensor stops. Nothing is written or called, and we only look at the list until its alarm is there.
\echo
DO $$
BEGIN
    FOR attempt IN 1..600 LOOP
        EXIT WHEN EXISTS (SELECT FROM predrel.alarms WHERE spec = 'silent');
        PERFORM pg_sleep(0.1);
    END LOOP;
END $$;
\set ECHO queries
SELECT spec, key, severity, state FROM predrel.alarms WHERE key = 'west' ORDER BY spec;
\set ECHO none
