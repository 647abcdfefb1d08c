-- Tables to join, after workload.sql: sensors 1 and 2 of iv, as plain_a and plain_b.
-- keyed_a and keyed_b have the same rows, with the timeline cut into 100 pieces that lie over each other, one a key.
CREATE EXTENSION btree_gist;
CREATE VIEW plain AS SELECT sensor, 0 AS key, t0, t1 FROM iv;
CREATE VIEW keyed AS
WITH piece AS (SELECT (date_part('epoch', max(t1))::int - 1700000000) / 100 + 1 AS seconds FROM iv WHERE sensor <= 2)
SELECT sensor, key, t0 - key * seconds * interval '1 s' AS t0, t1 - key * seconds * interval '1 s' AS t1
FROM iv, piece, LATERAL (SELECT (date_part('epoch', t0)::int - 1700000000) / seconds) k(key);

SELECT format('CREATE UNLOGGED TABLE %s_%s AS SELECT key, intervalts(t0, t1) AS span FROM %1$s WHERE sensor = %3$s '
              'ORDER BY t1', kind, side, sensor),
       format('CREATE UNLOGGED TABLE shuffled_%s_%s AS SELECT * FROM %1$s_%2$s ORDER BY random()', kind, side),
       format('VACUUM ANALYZE %s_%s, shuffled_%1$s_%2$s', kind, side)
FROM unnest('{plain, keyed}'::text[]) kind, unnest('{a, b}'::text[]) WITH ORDINALITY s(side, sensor) \gexec

-- The rest is needed only beside the peers and the indexes.
\if :compares
SELECT format('CREATE UNLOGGED TABLE range_%s_%s AS SELECT key, span::tstzrange FROM %1$s_%2$s', kind, side),
       format('VACUUM ANALYZE range_%s_%s', kind, side)
FROM unnest('{plain, keyed}'::text[]) kind, unnest('{a, b}'::text[]) side \gexec

CREATE UNLOGGED TABLE probe AS SELECT * FROM plain_a ORDER BY random() LIMIT 100;
CREATE UNLOGGED TABLE stamped AS TABLE reading;
CREATE INDEX ON stamped (at);
CREATE UNLOGGED TABLE period AS
SELECT t0, t1, intervalts(t0, t1) AS span
FROM generate_series(1, 50) i, to_timestamp(1700000000.5 + i * 40) t0, LATERAL (SELECT t0 + '5 s') e(t1);
VACUUM ANALYZE probe, stamped, period;
\endif
