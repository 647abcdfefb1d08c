-- The joins of joins.py for DuckDB, with t0 and t1 in place of span: as anyone would write them, and rewritten.

-- plain
SELECT count(*) FROM plain_a a JOIN plain_b b ON a.t0 < b.t1 AND b.t0 < a.t1;

-- plain_rewritten (right only because the periods of each table are disjoint)
SELECT (SELECT count(*) FROM plain_b b ASOF JOIN plain_a a ON b.t0 >= a.t0 WHERE b.t0 < a.t1)
     + (SELECT count(*) FROM plain_a a ASOF JOIN plain_b b ON a.t0 > b.t0 WHERE a.t0 < b.t1);

-- keyed
SELECT count(*) FROM keyed_a a JOIN keyed_b b ON a.key = b.key AND a.t0 < b.t1 AND b.t0 < a.t1;

-- keyed_rewritten (a hash join on bins of 134 s; a pair counts in the bin where the later of the two starts)
WITH a AS (SELECT *, unnest(range(epoch_us(t0) >> 27, (epoch_us(t1) >> 27) + 1)) AS bin FROM keyed_a),
     b AS (SELECT *, unnest(range(epoch_us(t0) >> 27, (epoch_us(t1) >> 27) + 1)) AS bin FROM keyed_b)
SELECT count(*) FROM a JOIN b USING (key, bin)
WHERE a.t0 < b.t1 AND b.t0 < a.t1 AND bin = epoch_us(greatest(a.t0, b.t0)) >> 27;
