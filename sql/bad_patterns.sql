\i sql/fixtures/begin.sql
CREATE VIEW event AS SELECT process, timestamptz '2024-03-01' AS stamp FROM unnest('{hot, smoky, alarm}'::text[]) process;
\set try 'SELECT count(*) FROM predrel.match(query => ''TABLE event'', pattern =>'
:try ''); \echo :SQLSTATE
:try 'hot intersect smoky'); \echo :SQLSTATE
:try 'hot intersects');
:try 'hot met smoky');
:try 'hot intersects smoky or hot meets alarm');
:try 'hot intersects smoky nad hot meets alarm');
:try '(hot intersects smoky)');
:try 'hot ; smoky overlaps alarm');
:try 'hot precedes first');
:try 'hot precedes "smoky');
:try 'hot{0}');
:try 'hot{2,3}');
:try $$hot valid '1 min' & smoky$$);
:try $$hot precedes smoky gap < '5 min'$$);
:try $$hot precedes smoky gap <= 5 min$$);
:try $$hot precedes smoky gap <= 'five min'$$); \echo :SQLSTATE
:try $$hot precedes smoky gap <= '-5 min'$$); \echo :SQLSTATE
:try $$hot precedes smoky gap between '5 min' and '1 min'$$); \echo :SQLSTATE
:try $$hot ; smoky within '1 month'$$); \echo :SQLSTATE
:try 'no (hot ; smoky) during alarm'); \echo :SQLSTATE
:try 'hot precedes first (smoky ; alarm)');
:try 'no hot during smoky and no smoky during alarm'); \echo :SQLSTATE
:try 'no hot during alarm and (hot ; smoky) meets alarm');
:try 'not hot during smoky');
-- A pattern that can never hold is no error here.
:try 'hot precedes smoky, alarm during hot, smoky precedes hot');
:try $$hot precedes smoky gap >= '2 min' within '1 min'$$);
-- Guesses from other languages.
SELECT predrel.match('half-done precedes done', 'SELECT');
SELECT predrel.match('a before no b', 'SELECT');
SELECT predrel.match('a not before b', 'SELECT');
SELECT predrel.match('a or b', 'SELECT');
SELECT predrel.match('a before b or b before c', 'SELECT');

ROLLBACK;
