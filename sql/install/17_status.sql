
-- How monitors fare.

CREATE FUNCTION predrel._worker() RETURNS integer LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT min(pid) FROM pg_stat_activity WHERE backend_type = 'predrel worker' AND datname = current_database());
COMMENT ON FUNCTION predrel._worker IS 'the process id of this database''s worker, or NULL';

CREATE FUNCTION predrel._now() RETURNS timestamptz LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_now';
COMMENT ON FUNCTION predrel._now IS 'the clock as monitors see it';

CREATE FUNCTION predrel._sleeping_horizon(spec text, identity text) RETURNS timestamptz
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_sleeping_horizon';
COMMENT ON FUNCTION predrel._sleeping_horizon IS 'how far the skipped readings move the horizon of a sleeping key';

-- Nothing is due for a restored or copied monitor before it is used.
CREATE VIEW predrel._overdue AS
SELECT m.id AS monitor, since
FROM predrel._monitor m, predrel._restart r JOIN pg_database d ON d.oid = r.database AND datname = current_database(),
least((SELECT min(due) FROM predrel._state WHERE monitor = m.id AND due > '-infinity'),
      (SELECT min(queued_at) FROM predrel._queue WHERE monitor = m.id AND row_count > 0),
      CASE WHEN m.clock AND r.every > '0' THEN nullif(m.advanced, '-infinity') + m.delay + r.every END) since
WHERE m.history IS NOT NULL AND since < (SELECT predrel._now()) - interval '1 min'
  AND EXISTS (SELECT FROM predrel._in_use u WHERE (u.monitor, u.database) = (m.id, d.oid));
COMMENT ON VIEW predrel._overdue IS 'the maintained monitors whose work has waited for more than a minute';

CREATE VIEW predrel._all_missed AS
SELECT * FROM predrel._missed
UNION ALL
SELECT monitor, NULL, NULL, NULL, NULL, 'altered', detail, now() FROM predrel._chunk_change WHERE detail IS NOT NULL
UNION ALL
SELECT monitor, NULL, NULL, NULL, NULL, 'overdue',
       format('Its work has waited since %s. See whether the worker runs, or call predrel.drain.', since), now()
FROM predrel._overdue
UNION ALL
SELECT monitor, NULL, key, NULL, NULL, 'repeated',
       'An attribute has several rows for this key, and keeps its old value until it has one.', now()
FROM predrel._asset WHERE is_repeated
UNION ALL
SELECT monitor, NULL, key, NULL, NULL, 'future',
       format('%s rows wait for their time, so a sensor''s clock seems to be ahead.', rows_ahead), now()
FROM predrel._state s JOIN predrel._monitor m ON m.id = s.monitor WHERE has_fast_clock AND max_future IS NOT NULL;
COMMENT ON VIEW predrel._all_missed IS 'what monitors have listed as missed, and what they have yet to';

CREATE VIEW predrel.missed WITH (security_barrier) AS
SELECT m.spec COLLATE "default", x.process, x.key, x.stamp, x.id, x.reason, x.detail, x.missed_at
FROM predrel._all_missed x JOIN predrel._monitor m ON m.id = x.monitor
WHERE pg_has_role(m.owner, 'USAGE');
COMMENT ON VIEW predrel.missed IS 'what your monitors could not use since their last refresh';

CREATE VIEW predrel.status WITH (security_barrier) AS
SELECT m.spec COLLATE "default", m.owner, m.lateness, m.skew, m.queued, m.triggers, m.notify, m.delay,
       s.keys, s.state_bytes + (SELECT coalesce(sum(octet_length(bytes)), 0) FROM predrel._state_part
                                WHERE monitor = m.id) AS state_bytes,
       nullif(nullif(greatest(s.horizon, m.advanced), '-infinity'), 'infinity') AS horizon,
       nullif(m.advanced, '-infinity') AS advanced,
       q.queue_length, x.missed_rows,
       x.missed_rows > 0 OR (q.queue_length > 0 AND NOT m.queued AND m.history IS NULL)
           OR NOT predrel._is_intact(m.id) AS stale,
       m.history IS NOT NULL AS maintained, coalesce(m.changes, false) AS changes, m.history, m.max_future, m.poll,
       (SELECT history_from FROM predrel._history WHERE monitor = m.id) AS history_from,
       coalesce(m.repairs, 0) + s.repairs AS repairs,
       (SELECT count(*) FROM predrel._change WHERE monitor = m.id AND NOT is_taken AND NOT is_shelved)
           AS changes_waiting,
       (SELECT predrel._worker() IS NOT NULL) AS worker_alive, coalesce(m.clock, false) AS clock, s.rows_ahead
FROM predrel._monitor m,
LATERAL (SELECT count(key) AS keys, coalesce(sum(octet_length(state)), 0) AS state_bytes,
                CASE WHEN count(key) > 0 THEN min(horizon) FILTER (WHERE key IS NOT NULL)
                     ELSE min(horizon) END AS horizon,
                coalesce(sum(repairs), 0)::bigint AS repairs, coalesce(sum(rows_ahead), 0)::bigint AS rows_ahead
         FROM (SELECT key, state, repairs, rows_ahead,
                      greatest(horizon, CASE WHEN is_asleep THEN predrel._sleeping_horizon(m.spec, identity) END)
                          AS horizon
               FROM predrel._state WHERE monitor = m.id) k) s,
LATERAL (SELECT coalesce(sum(row_count), 0) AS queue_length FROM predrel._queue WHERE monitor = m.id) q,
LATERAL (SELECT count(*) AS missed_rows FROM predrel._all_missed WHERE monitor = m.id) x
WHERE pg_has_role(m.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW predrel.status IS 'your monitors: their settings, size, horizon and health';
