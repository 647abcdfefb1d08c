"""Sensors write a random log to a monitor with default settings, under a clock that the test sets.

After every commit, the live table must be what `episodes` gives as of each key's present. This module works that
present out for itself, from the rows and the times at which it wrote them.
"""
import collections
import itertools
import json
import random

import psycopg2

from oracle.text import time_text

Write = collections.namedtuple("Write", "clock order number row")  # The row is None for a DELETE.
Newest = collections.namedtuple("Newest", "time lag")
NO_ROW = Newest(float("-inf"), 0)
MINUTE = 60 * 10 ** 6
SHARED = "shared"


class Story(collections.namedtuple("Story", "run moment")):
    """A message that is put together only if the assertion fails."""

    def __str__(self):
        return f"{self.moment} {self.run}"


class ClockedRun:
    judge = "s"  # the spec whose episodes are the right ones
    tick = 1  # The rows of this long are written together.
    fastest_clock = MINUTE // 2

    def __init__(self, test, sessions, subject, seed):
        self.test, self.sessions, self.subject = test, sessions, subject
        self.random = random.Random(f"clocked {seed}")
        self.mode = self.random.choice(subject.modes)
        self.table, self.script, self.events, self.paged = {}, [], [], set()
        self.newest, self.was_ahead = {SHARED: NO_ROW}, set()
        self.clock = self.writes = self.comparisons = 0

    @property
    def sql(self):
        return self.sessions[0]

    def say(self, session, text, *parameters):
        self.script.append(session.cursor.mogrify(text, parameters).decode() + ";")
        return session(text, *parameters)

    def lives(self, row):
        """Lists the rows that a sensor writes for this one, each with its versions."""
        subject, luck = self.subject, self.random.random()
        if subject.as_ongoing(row) and luck < 0.7:
            return [[subject.as_ongoing(row), row]]
        if luck < 0.85:
            return [[row]]
        wrong = subject.falsify(row, self.random)
        return self.random.choice([[[row], [subject.with_id(row, self.random.getrandbits(30))]], [[wrong, row]],
                                   [[row], [subject.with_id(wrong, self.random.getrandbits(30)), None]]])

    def plan_writes(self):
        """A gateway can lag, or its clock can be a little fast. Rows also overtake each other."""
        unit, numbers, orders = self.subject.unit, itertools.count(), itertools.count()
        offsets = collections.defaultdict(lambda: self.random.choice([0, 0, 0, unit, 7 * unit, -self.fastest_clock]))
        for row in self.subject.rows:
            for versions in self.lives(row):
                number, clock = next(numbers), 1
                for version in versions:
                    jitter = self.random.choice([0, 0, 0, unit // 2, 2 * unit, self.random.randrange(9 * unit)])
                    clock = max(clock, self.time_of(version or row) + offsets[row.process, row.key] + jitter)
                    yield Write(-(-clock // self.tick) * self.tick, next(orders), number, version)

    def time_of(self, row):
        return max(self.subject.start(row), self.subject.end(row) or 0)

    def key_of(self, row):
        return str(row.key) if self.subject.spec.process(row.process).keyed else SHARED

    def counts(self, row):
        return row.process in self.processes and self.subject.is_taken(row)

    def times_of(self, key):
        rows = [row for row in self.table.values() if self.counts(row) and self.key_of(row) in (key, SHARED)]
        return [time for row in rows for time in (self.subject.start(row), self.subject.end(row)) if time is not None]

    def note_newest(self, is_written=True):
        """A row that has waited for its time does not lag."""
        for row in filter(self.counts, self.table.values()):
            self.newest.setdefault(self.key_of(row), self.newest[SHARED])
        for key, before in self.newest.items():
            time = max((time for time in self.times_of(key) if time <= self.clock), default=NO_ROW.time)
            is_new = time > before.time
            if max(self.times_of(key), default=0) > self.clock:
                self.was_ahead.add(key)
            self.newest[key] = Newest(time, (self.clock - time if is_written else 0) if is_new else before.lag)

    def set_clock(self, clock):
        self.clock = clock
        self.script.append(f"SET predrel.test_clock = {clock / 1e6:.6f};")
        for session in self.sessions:
            session(self.script[-1])

    def compared_rows(self, key):
        return "true"

    def compare(self, key, measures_are_current):
        """Time that passes does not rewrite a row only for its measures. A row of the next minute may have counted."""
        newest = self.newest[key]
        if newest.time == NO_ROW.time or (key == SHARED and self.has_keys):
            return
        is_over = f"finish <= '{time_text(max(newest.time, self.clock - newest.lag))}'"
        has_slots = "true" if measures_are_current else "false" if self.looks_ahead else is_over
        select = (f"SELECT start, finish, ids, CASE WHEN {has_slots} THEN slots::text END FROM {{}} "
                  f"WHERE key IS NOT DISTINCT FROM %s AND {self.compared_rows(key)}").format
        label = None if key == SHARED else key
        live = self.sql(select("predrel_live.s"), label)
        soon = {time for time in self.times_of(key) if self.clock < time <= self.clock + MINUTE}
        # A key does not lag while it has such a row, and perhaps not after that row has been corrected.
        soon |= {self.clock} if key in self.was_ahead else set()
        for present in map(time_text, [*sorted(soon, reverse=True), max(newest.time, self.clock - newest.lag)]):
            wanted = self.sql(select(f"predrel.episodes('{self.judge}', as_of => %s)"), present, label)
            if sorted(map(repr, wanted)) == sorted(map(repr, live)):
                break
        self.test.assertCountEqual(live, wanted, Story(self, f"key {key} as of {present}"))
        self.comparisons += 1

    def check_pager(self):
        for kind, solution_id, finish in self.sql("SELECT kind, solution_id, finish FROM predrel.take_changes('s')"):
            (self.paged.discard if kind == "withdrawn" or finish else self.paged.add)(solution_id)
        self.test.assertCountEqual(self.paged, [number for number, in self.sql(
            "SELECT solution_id FROM predrel_live.s WHERE finish IS NULL")], self)
        self.test.assertEqual(self.sql("SELECT * FROM predrel.missed WHERE detail !~ 'clock seems'"), [], self)

    def begin(self, session, writes):
        """Leaves the transaction open, and returns the keys that have got a row."""
        keys, table = set(), dict(self.table)
        self.say(session, "BEGIN")
        for write in writes:
            old = table.pop(write.number, None)
            if not write.row:
                self.say(session, "DELETE FROM log WHERE number = %s", write.number)
                continue
            table[write.number] = write.row
            columns = self.subject.columns(write.row)
            names, values = ", ".join(columns), tuple(columns.values())
            self.say(session, f"INSERT INTO log (number, {names}) VALUES %s "
                              f"ON CONFLICT (number) DO UPDATE SET ({names}) = %s", (write.number, *values), values)
            if self.counts(write.row) and not old and write.number not in [w.number for w in writes if not w.row]:
                keys.add(self.key_of(write.row))
        return keys

    def commit(self, session, writes, keys):
        self.say(session, "COMMIT")
        for write in writes:
            self.table[write.number] = write.row
            if not write.row:
                del self.table[write.number]
        self.writes += len(writes)
        self.note_newest()
        for key in keys & self.newest.keys():
            self.compare(key, True)

    def write(self, writes):
        session = self.random.choice(self.sessions)
        self.commit(session, writes, self.begin(session, writes))

    def interrupt(self, writes_to_come):
        """Comes between two transactions, and returns the writes that follow."""
        return writes_to_come

    def let_time_pass(self, clock):
        """The call does what a round of the worker would."""
        self.set_clock(clock)
        self.say(self.sql, "SELECT predrel.drain('s')")
        self.note_newest(is_written=False)
        for key in self.newest:
            self.compare(key, False)
        self.check_pager()

    def start(self):
        """Returns False if the spec is rightly refused."""
        for session in self.sessions:
            session("ROLLBACK; SET TimeZone = 'UTC'")
        self.set_clock(1)
        self.sql("DELETE FROM predrel.spec")
        self.sql("DROP TABLE IF EXISTS predrel_live.s, predrel_live.next, archive CASCADE")
        self.subject.create(self.sql)
        self.sql("ALTER TABLE log ADD number integer UNIQUE")
        try:
            self.subject.store(self.sql, "s", "log", self.mode)
            self.say(self.sql, "SELECT predrel.maintain('s', changes => true)")
        except psycopg2.Error as error:
            self.test.assertRegex(str(error), "never settles|can never hold|only processes without a key", self)
            return False
        # Behind a negative shift, even the measures of a finished episode can be provisional.
        self.looks_ahead = any((getattr(process, shift, 0) or 0) < 0 for process in self.subject.spec.processes
                               for shift in ("shift_start", "shift_end"))
        self.processes = {process.name for process in self.subject.spec.processes}
        self.has_keys = any(getattr(process, "keyed", False) and not getattr(process, "formula", None)
                            for process in self.subject.spec.processes)
        return True

    def deliver(self):
        """Returns the number of episodes, or None if the case is of no use."""
        if self.subject.is_ambiguous or not self.start():
            return None
        plan = sorted(self.plan_writes())
        while plan := self.interrupt(plan):
            clock = plan[0].clock
            writes, plan = [write for write in plan if write.clock == clock], [w for w in plan if w.clock > clock]
            if self.random.random() < 0.5:
                self.let_time_pass(self.random.randint(self.clock, clock))
            # The worker takes a row that was ahead when its time comes.
            if any(time > self.clock for key in self.newest for time in self.times_of(key)):
                self.let_time_pass(clock)
            self.set_clock(clock)
            for part in [writes] if self.tick > 1 or self.random.random() < 0.3 else [[write] for write in writes]:
                self.write(part)
        for _ in range(8):
            self.let_time_pass(self.clock + self.random.randrange(4 * self.subject.unit))
        return self.sql.value("SELECT count(*) FROM predrel_live.s")

    def __repr__(self):
        definition = json.dumps(self.sql.value("SELECT predrel.definition('s')"))
        return f"\nseed {self.subject.case.seed}\n{definition}\n" + "\n".join(self.script)
