-- case an_alarm_gets_worse
CALL spec('{"hot": {"formula": "x > 50", "measures": {"severity": "CASE WHEN max(x) > 80 THEN 2 ELSE 1 END"}}}');
SELECT predrel.maintain('s', changes => true);
CALL put('x 0=60');
SELECT predrel.acknowledge('s', 1, 'on my way'), predrel.acknowledge('s', 1, NULL);
-- => t|f
SELECT state::text, severity::int FROM predrel.alarms;
-- => acknowledged|1
CALL put('x 5=70');
CALL put('x 10=90');
SELECT taken(), (SELECT state::text FROM predrel.alarms);
-- => raised 1, acknowledged 1, escalated 1|unacknowledged
CALL put('x 20=0');
SELECT state::text FROM predrel.alarms;
-- => returned

-- case a_machine_is_under_repair
CALL spec('{"hot": {"formula": "x > 50", "measures": {"severity": "CASE WHEN max(x) > 80 THEN 2 ELSE 1 END"}}}');
SELECT predrel.maintain('s', changes => true);
SELECT predrel.shelve('s', 'a', now() + interval '1 h', 'new bearing');
CALL put('x 0=60 5=0');
CALL put('x 10=60');
CALL put('x 10=60', 'b');
SELECT taken(), (SELECT string_agg(state::text, ' ' ORDER BY key) FROM predrel.alarms WHERE finish IS NULL);
-- => raised 3|shelved unacknowledged
SELECT predrel.shelve('s', 'a', now(), 'done');
SELECT taken();
-- => raised 2

-- case the_journal_remembers
CALL spec('{"hot": {"formula": "x > 50", "measures": {"severity": "CASE WHEN max(x) > 80 THEN 2 ELSE 1 END"}}}');
SELECT predrel.maintain('s', changes => true);
CALL put('x 0=60');
SELECT predrel.acknowledge('s', 1, 'it''s <fine>');
SELECT spec, kind::text FROM predrel.take_all_changes() ORDER BY change_id;
-- => s|raised; s|acknowledged
SELECT kind::text, note FROM predrel.journal('s') ORDER BY change_id;
-- => raised|; acknowledged|it's <fine>
