\i sql/fixtures/begin.sql
SELECT literal, literal::allen FROM unnest(ARRAY['Overlaps', ' equals | MET BY|meets ', 'before|after', 'p|pb|m|mb|q', 'o|ob|s|sb|cb|c|f|fb',
                                                 'contained by', 'disjoint', 'covers', 'covered_by', 'none']) literal;
SELECT 'overlap'::allen; \echo :SQLSTATE
SELECT 'meets, overlaps'::allen;
SELECT 'meets|'::allen;
SELECT a | b AS "union", a & b AS intersection, a @> b AS includes, a & b <@ a AS included, a && b AS shares
FROM (VALUES ('meets|overlaps'::allen, 'overlaps|starts'::allen)) v(a, b);
SELECT ~ 'intersects'::allen AS complement, ~ 'any'::allen AS of_any, predrel.converse('meets|during|equals');
SELECT predrel.compose('overlaps', 'overlaps'), predrel.compose('precedes', 'preceded_by') = 'any' AS is_any, predrel.compose('none', 'any');
SELECT DISTINCT relations FROM unnest('{meets, before, m, precedes}'::allen[]) relations ORDER BY 1;
-- The operators, and the functions behind them.
SELECT oprname, oprcode, obj_description(oid) FROM pg_operator
WHERE oprleft = 'intervalts'::regtype AND oprrest::text = 'predrel._restrict_selectivity' ORDER BY oprcode::text COLLATE "C";
-- An instant starts a period that starts with it, and is met by one that ends with it.
SELECT t, predrel.relate(t, '[2024-03-02, 2024-03-04)'), predrel.judge(t, 'intersects', '[2024-03-02, 2024-03-04)')
FROM unnest(ARRAY['2024-03-02', '2024-03-04', '2024-03-01 .. 2024-03-03', '[2024-03-01, 2024-03-03 .. infinity)']::intervalts[]) t;
ROLLBACK;
