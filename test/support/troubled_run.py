"""A clocked run with all the trouble of a plant.

Clocks are far ahead, two writers are at work at once, the spec is edited, old rows are purged, and a second monitor
reads the live table.
"""
import json

import psycopg2

from oracle.text import duration_text, time_text
from support.clocked_run import MINUTE, NO_ROW, SHARED, ClockedRun

HOUR = 60 * MINUTE
NEXT = {"processes": {"alarm": {"source": "predrel_live.s", "stamp": "start", "finish": "finish", "key": "key",
                                "id": "solution_id", "filter": "start < coalesce(finish, 'infinity')"}}}


class TroubledRun(ClockedRun):
    judge = "judge"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        # In a spec that only compares interval rows, nothing waits.
        if any(process.readings or getattr(process, "formula", None) for process in self.subject.spec.processes):
            self.fastest_clock = self.random.choice([MINUTE // 2, MINUTE + 3 * self.subject.unit])
        self.tick = self.random.choice([1, 1, 6 * self.subject.unit])
        self.edited_at = {}

    def start(self):
        if not super().start():
            return False
        self.sql("CREATE TABLE archive (LIKE log); CREATE VIEW everything AS TABLE log UNION ALL TABLE archive")
        self.subject.store(self.sql, "judge", "everything", self.mode)
        self.has_chain = self.has_keys and self.random.random() < 0.5
        if self.has_chain:
            self.say(self.sql, "SELECT predrel.define('next', %s), predrel.maintain('next')", json.dumps(NEXT))
            self.events.append("chain")
        return True

    def compared_rows(self, key):
        """What ended before an edit stays as it was."""
        if key not in self.edited_at:
            return "true"
        return f"predrel.end_latest(span) >= '{time_text(self.edited_at[key] + 2)}'"

    def compare(self, key, measures_are_current):
        """`as_of` does not hide a finish, as the monitor does until its time has come."""
        rows = [row for row in self.table.values() if self.counts(row) and self.key_of(row) in (key, SHARED)]
        ends = [self.subject.end(row) or 0 for row in rows if self.subject.end(row) != self.subject.start(row)]
        if self.fastest_clock < MINUTE or max(ends, default=0) <= self.clock:
            super().compare(key, measures_are_current)

    def check_pager(self):
        super().check_pager()
        if self.has_chain:
            select = "SELECT key, start, finish, ids FROM {}".format
            self.test.assertCountEqual(self.sql(select("predrel_live.next")),
                                       self.sql(select("predrel.episodes('next', ended => false)")), self)

    def write(self, writes):
        parts = [[write for write in writes if write.number % 2 == half] for half in (0, 1)]
        if not all(parts):
            return super().write(writes)
        begun = [(session, part, self.begin(session, part)) for session, part in zip(self.sessions[1:], parts)]
        for transaction in self.random.sample(begun, 2):
            self.commit(*transaction)
        self.events.append("two writers")

    def has_rows_ahead(self):
        return any(time > self.clock for key in self.newest for time in self.times_of(key))

    def edit(self):
        record = "SELECT * FROM predrel_live.s WHERE key IS NOT DISTINCT FROM %s AND predrel.end_latest(span) <= %s"
        edits = {key: newest.time for key, newest in self.newest.items() if newest.time != NO_ROW.time}

        def records():
            return [sorted(self.sql(record, None if key == SHARED else key, time_text(time - 1)), key=repr)
                    for key, time in edits.items()]
        before = records()
        name = self.random.choice(sorted(self.processes))
        try:
            self.say(self.sql, "UPDATE predrel.process SET min_duration = coalesce(min_duration, '0') + %s "
                               "WHERE spec <> 'next' AND name = %s AND value IS NULL; SELECT predrel.validate('s')",
                     duration_text(self.subject.unit), name)
        except psycopg2.Error as error:
            self.test.assertRegex(str(error), "has steps or measures|can never hold|are reversed", self)
            return
        if not self.sql("SELECT 1 FROM predrel.missed WHERE reason = 'spec edited'"):
            return
        self.say(self.sql, "SELECT predrel.maintain('s', changes => true)")
        self.test.assertEqual(records(), before, self)
        self.edited_at.update(edits)
        self.events.append("edit")
        self.let_time_pass(self.clock)

    def purge(self, writes_to_come):
        """After an outage of two hours, it deletes the rows that end before any other row begins."""
        start, end = self.subject.start, self.subject.end
        busy = {write.number for write in writes_to_come}
        limit = min([self.random.randint(0, self.clock), *(start(write.row) for write in writes_to_come if write.row)])
        for number, row in sorted(self.table.items(), key=lambda item: -start(item[1])):
            if number in busy or end(row) is None or row_ends_after(self.subject, row, limit):
                limit = min(limit, start(row))
        old = tuple(number for number, row in self.table.items() if start(row) < limit)
        if not old or any(row_ends_after(self.subject, self.table[number], limit) for number in old):
            return writes_to_come
        self.let_time_pass(self.clock + 2 * HOUR)
        self.say(self.sql, "WITH gone AS (DELETE FROM log WHERE number IN %s RETURNING *) "
                           "INSERT INTO archive TABLE gone", old)
        self.events.append("purge")
        self.let_time_pass(self.clock)
        if self.random.random() < 0.5:
            self.say(self.sql, "SELECT predrel.refresh('s')")
            self.let_time_pass(self.clock)
        # To delete a wrong row could now be retention too.
        return [write._replace(clock=write.clock + 2 * HOUR) for write in writes_to_come if write.row]

    def interrupt(self, writes_to_come):
        luck = self.random.random()
        if not self.table or self.has_rows_ahead() or "purge" in self.events:
            return writes_to_come
        if luck < 0.04:
            self.edit()
        elif luck < 0.1 and "period" not in str(self.sql("TABLE predrel.process")):
            return self.purge(writes_to_come)
        return writes_to_come


def row_ends_after(subject, row, time):
    span = getattr(row, "span", None)
    return (span.end_hi if span else subject.end(row)) >= time
