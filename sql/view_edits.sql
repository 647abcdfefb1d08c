\i sql/fixtures/begin.sql
\set SHOW_CONTEXT never
\i sql/fixtures/fire.sql

-- A view's columns keep their meaning when an edit reorders the slots.
SELECT predrel.create_view('fire', 'fires');
SELECT hot, hot_id, smoky_id FROM fires;
UPDATE predrel.spec SET pattern = 'smoky any hot';
SELECT ids FROM predrel.detect('fire');
SELECT hot, hot_id, smoky_id FROM fires;

-- If a slot is gone, the view says so.
UPDATE predrel.spec SET pattern = NULL;
DELETE FROM predrel.process WHERE name = 'hot';
SELECT hot FROM fires;

ROLLBACK;
