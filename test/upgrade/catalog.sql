-- A line for each fact about the extension's objects, free of OIDs.
WITH member AS (
    SELECT classid, objid FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'predrel')
), relation AS (
    SELECT c.* FROM pg_class c JOIN member ON (classid, objid) = ('pg_class'::regclass, c.oid)
)
SELECT concat_ws(' | ', pg_describe_object(classid, objid, 0),
                 (SELECT description FROM pg_description WHERE (classoid, objoid, objsubid) = (classid, objid, 0)))
FROM member
UNION ALL
SELECT concat_ws(' | ', pg_get_functiondef(oid), proacl)
FROM pg_proc JOIN member ON (classid, objid) = ('pg_proc'::regclass, oid)
UNION ALL
SELECT concat_ws(' | ', oid::regclass, relkind, relacl, reloptions, relreplident, relrowsecurity, pg_get_viewdef(oid))
FROM relation
UNION ALL
SELECT concat_ws(' | ', attrelid::regclass, attnum, attname, format_type(atttypid, atttypmod), attnotnull, attstorage,
                 attcollation::regcollation, attacl, pg_get_expr(adbin, adrelid))
FROM pg_attribute JOIN relation r ON r.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attnum > 0
UNION ALL
SELECT concat_ws(' | ', conrelid::regclass, conname, pg_get_constraintdef(c.oid))
FROM pg_constraint c JOIN relation r ON r.oid = conrelid
UNION ALL
SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN relation r ON r.oid = indrelid
UNION ALL
SELECT concat_ws(' | ', pg_get_triggerdef(t.oid), tgenabled) FROM pg_trigger t JOIN relation r ON r.oid = tgrelid
UNION ALL
SELECT concat_ws(' | ', evtname, evtevent, evtfoid::regproc, evtenabled, evttags) FROM pg_event_trigger
UNION ALL
SELECT concat_ws(' | ', oid::regoperator, oprcode, oprcom::regoperator, oprnegate::regoperator, oprrest, oprjoin,
                 oprcanhash, oprcanmerge)
FROM pg_operator JOIN member ON (classid, objid) = ('pg_operator'::regclass, oid)
UNION ALL
SELECT concat_ws(' | ', castsource::regtype, casttarget::regtype, castfunc::regprocedure, castcontext)
FROM pg_cast JOIN member ON (classid, objid) = ('pg_cast'::regclass, oid)
UNION ALL
SELECT concat_ws(' | ', nspname, nspacl) FROM pg_namespace WHERE nspname LIKE 'predrel%'
UNION ALL
SELECT concat_ws(' | ', 'initial privileges', pg_describe_object(classoid, objoid, objsubid), initprivs)
FROM pg_init_privs JOIN member ON (classid, objid) = (classoid, objoid)
UNION ALL
SELECT concat_ws(' | ', 'dumped', dumped::regclass, condition)
FROM pg_extension, unnest(extconfig, extcondition) u(dumped, condition) WHERE extname = 'predrel'
