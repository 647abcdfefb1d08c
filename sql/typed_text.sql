\i sql/fixtures/begin.sql
CREATE TABLE "Sensor Log" (sensor text, room text, at timestamptz, value float8);
INSERT INTO "Sensor Log" VALUES ('a', 'lab', '2024-03-01 10:00', 1), ('b', 'lab', '2024-03-01 11:00', 'NaN');
CREATE VIEW event AS SELECT sensor AS process, at AS stamp FROM "Sensor Log";
-- Each of these has the one solution of its clean form.
SELECT pattern, (SELECT count(*) FROM predrel.match(unistr(pattern), 'TABLE event'))
FROM unnest(ARRAY['\FEFFa\00A0precedes\200B b\3000', $$a precedes b gap <= '1\00A0h'$$, 'b preceded by a',
                  'b Met By|PRECEDED  BY a', 'a precedes b, and b after a', 'a precedes b;', 'a ; b ; ',
                  'a -- first\000Aprecedes /* then /* nested */ */ b', $$a precedes b gap <= '0 days, 1 h'$$,
                  'no\00A0b precedes a']) pattern;
SELECT unistr('\00A0meets |\2009overlaps')::allen;
SELECT count(*) FROM predrel.match('a', 'TABLE event', unistr(' First\00A0'));
-- These are ambiguous, or ask for something else.
\set try 'SELECT count(*) FROM predrel.match(query => ''TABLE event'', pattern =>'
:try $$a precedes b gap <= '1,5 h'$$); \echo :SQLSTATE
:try 'a', options => '{"a": {"merge_gap": "0,5 h"}}');
:try 'a', options => '{"a": {"merge_gap": {"minutes": 5}}}'); \echo :SQLSTATE
:try 'a /* precedes b');
:try 'a+');
:try 'a* ; b');
:try 'a and not b');
:try 'a - b');
:try 'a then b');
:try 'Zone Temp precedes b');
:try 'b precedes Zone Temp');
:try 'a precedes b gap <= ‘1 h’');
:try '“a” precedes b');
:try 'no beat after beat');
SELECT count(*) FROM predrel.match('a', 'SELECT sensor AS process, at AS stamp FROM Sensor Log');
SELECT count(*) FROM predrel.match('a', 'SELECT * FROM event WHERE process = ‘a’');
SELECT count(*) FROM predrel.match('a', 'SELECT sensor AS process, at AS stamp, value > 50 FROM "Sensor Log"');
SELECT count(*) FROM predrel.match('a', 'SELECT sensor AS process, at AS stamp, at AS "end", room FROM "Sensor Log"');
INSERT INTO predrel.spec (name, pattern) VALUES ('typed', 'hot');
INSERT INTO predrel.process (spec, name, source, stamp, holds) VALUES ('typed', 'hot', '"Sensor Log"', 'at', 'value > 50');
SELECT span FROM predrel.detect('typed');
UPDATE predrel.process SET holds = 'value > lag(value)';
SELECT predrel.validate('typed');
UPDATE predrel.process SET holds = unistr('value\00A0> 50');
SELECT predrel.validate('typed');
ROLLBACK;
