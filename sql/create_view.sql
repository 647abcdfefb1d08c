\i sql/fixtures/begin.sql
\i sql/fixtures/fire.sql
SELECT predrel.create_view('fire', 'Fires');
SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'fires'::regclass ORDER BY attnum;
TABLE fires \gx
-- It can be the source of another spec.
INSERT INTO predrel.spec(name, pattern) VALUES ('unanswered', 'no visit during blaze');
CREATE TABLE visit (room text, at timestamptz);
INSERT INTO visit VALUES ('lab', '2024-03-01 11:00');
INSERT INTO predrel.process(spec, name, source, stamp, key) VALUES
    ('unanswered', 'blaze', 'fires', 'span', 'key'), ('unanswered', 'visit', 'visit', 'at', 'room');
SELECT key, span FROM predrel.detect('unanswered');
INSERT INTO visit VALUES ('lab', '2024-03-01 10:15');
SELECT key, span FROM predrel.detect('unanswered');
-- But not, through any number of views, of its own.
SELECT predrel.create_view('unanswered', 'public."Unanswered fires"');
INSERT INTO predrel.process(spec, name, source, stamp, key, absent) VALUES ('fire', 'earlier', '"Unanswered fires"', 'span', 'key', true);
SELECT * FROM predrel.detect('fire'); \echo :SQLSTATE
-- Column names never collide.
INSERT INTO predrel.spec(name, pattern) VALUES ('twins', 'key ; key ; span ; key_1_id');
INSERT INTO predrel.process(spec, name, source, stamp, id) SELECT 'twins', name, 'visit', 'at', 'room' FROM unnest('{key, span, key_1_id}'::text[]) name;
SELECT predrel.create_view('twins', 'twin events');
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = '"twin events"'::regclass;
\set SHOW_CONTEXT never
SELECT predrel.create_view('twins', repeat('long name ', 7));
SELECT predrel.create_view('twins', 'visit'); \echo :SQLSTATE
SELECT predrel.create_view('twins', 'nowhere.twins'); \echo :SQLSTATE
SELECT predrel.create_view('twins', ''); \echo :SQLSTATE
SELECT predrel.create_view('twins', NULL); \echo :SQLSTATE
ROLLBACK;
