\i sql/fixtures/begin.sql
-- Lists the extension's objects that have no comment. Array and row types go with their base.
SELECT pg_describe_object(classid, objid, 0) FROM pg_depend d
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'predrel')
  AND NOT EXISTS (SELECT FROM pg_description c WHERE (c.classoid, c.objoid, c.objsubid) = (d.classid, d.objid, 0))
  AND NOT EXISTS (SELECT FROM pg_type t WHERE d.classid = 'pg_type'::regclass AND t.oid = d.objid AND (t.typelem <> 0 OR t.typrelid <> 0));
-- And operator classes that are incomplete.
SELECT opcname, opcmethod FROM pg_opclass WHERE opcintype IN ('intervalts'::regtype, 'allen'::regtype) AND NOT amvalidate(oid);
ROLLBACK;
