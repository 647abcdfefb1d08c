\i sql/fixtures/begin.sql
CREATE SCHEMA "s'; ""x";
SET LOCAL search_path = "s'; ""x", public;
CREATE TABLE "t'; ""x" ("at'; --" timestamptz, "k;""" text, "select" int);
INSERT INTO "t'; ""x" VALUES ('2024-03-01', $$'); DROP TABLE x; --\$$, 1), ('2024-03-02', $$'); DROP TABLE x; --\$$, 2);
\set spec 'sp''ec"; \\ %s'
INSERT INTO predrel.spec(name, pattern) VALUES (:'spec', $$"a'; ""b" precedes "and", no_1 equals "and"$$);
INSERT INTO predrel.process(spec, name, source, stamp, key, id)
SELECT :'spec', name, $$"t'; ""x"$$, $$"at'; --"$$, $$"k;"""$$, '"select" -- a comment' FROM unnest(ARRAY[$$a'; "b$$, 'and', 'no_1']) name;
SELECT key, ids FROM predrel.detect(:'spec', keys => ARRAY[$$'); DROP TABLE x; --\$$]);
SELECT finding FROM predrel.explain(:'spec') WHERE topic = 'pattern';
SELECT predrel.create_view(:'spec', $$v'; DROP TABLE x; --$$);
SELECT * FROM "v'; DROP TABLE x; --" \gx
SELECT ids FROM predrel.match($$"a'; ""b" ; "%s"$$, $$SELECT * FROM (VALUES ('a''; "b', date '2024-03-01', 1), ('%s', '2024-03-02', 2)) v(process, stamp, id);$$);
ROLLBACK;
