"""One random log on its way to a monitor. For `maintain` it comes late, twice, wrong at first, and is purged."""
import collections
import itertools
import json
import random

import psycopg2

from oracle.text import duration_text, parse_span, parse_time, time_text

# `row` is None for a DELETE. Events are written in order of `arrival`, which is not before `time`.
Event = collections.namedtuple("Event", "arrival order number row time", defaults=[None])
LiveRow = collections.namedtuple("LiveRow", "key start finish slots spans ids version")
PLAIN_COLUMNS = "key, span::text, spans::text, ids::text"
WORK_MEMS = ("64kB", "128kB", "4MB")  # at the least, every row has a checkpoint


class HistoryMoved(Exception):
    """The history runs on with the clock, and has passed a change on a slow machine."""


def are_one(a, b):
    """Whether they certainly share time in every slot."""
    def shares_time(x, y):
        return x and y and x.start_hi < y.end_lo and y.start_hi < x.end_lo
    return a.key == b.key and all(map(shares_time, map(parse_span, a.spans), map(parse_span, b.spans)))


class MessyRun:
    poll = None
    most_advances = 5
    second_writer = 0.2  # its share of the rows

    def __init__(self, test, sessions, subject, seed, is_maintained=True):
        self.test, self.sessions, self.subject, self.is_maintained = test, sessions, subject, is_maintained
        self.random = chance = random.Random(f"messy {seed}")
        self.mode = chance.choice(subject.modes)
        self.lateness = chance.choice([0, 0, 2]) * subject.unit
        self.skew = chance.choice([None, 0, 3 * subject.unit])
        self.queued = chance.random() < 0.2
        self.purges = is_maintained and chance.random() < 0.4
        self.most_delay = (4 if self.purges else chance.choice([3, 30])) * subject.unit * is_maintained
        self.history = 12 * subject.unit if self.purges else 1000 * subject.unit
        self.work_mem = chance.choice(WORK_MEMS)
        self.table, self.purged, self.live, self.replayed = {}, set(), {}, {}
        self.advanced, self.script = None, []

    @property
    def sql(self):
        return self.sessions[0]

    def say(self, session, text, *parameters):
        self.script.append(f"/* {self.sessions.index(session)} */ {session.cursor.mogrify(text, parameters).decode()};")
        return session(text, *parameters)

    def delay(self):
        is_late = self.is_maintained and self.random.random() < 0.3
        return self.random.randint(0, self.most_delay) if is_late else self.random.randrange(max(1, self.lateness))

    def versions(self, row):
        """Each with the time from which it can be written."""
        subject, luck = self.subject, self.random.random()
        start, ongoing = subject.start(row), subject.as_ongoing(row)
        if ongoing and luck < 0.4:
            return [(start, ongoing), (subject.end(row), row)]
        if not self.is_maintained or luck < 0.8:
            return [(start, row)]
        wrong = subject.falsify(row, self.random)
        return [(subject.start(wrong), wrong), (max(start, subject.start(wrong)), row)]

    def events(self):
        subject, numbers, orders = self.subject, itertools.count(), itertools.count()
        for row in subject.rows:
            lives = [self.versions(row)]
            if self.is_maintained and self.random.random() < 0.1:
                lives.append([(subject.start(row), subject.with_id(row, next(numbers)))])
            if self.is_maintained and self.random.random() < 0.15:
                wrong = subject.with_id(subject.falsify(row, self.random), next(numbers))
                lives.append([(subject.start(wrong), wrong), (subject.start(wrong), None)])
            for life in lives:
                number, arrival = next(numbers), -self.subject.last
                for time, version in life:
                    arrival = max(arrival, time + self.delay())
                    yield Event(arrival, next(orders), number, version, time)

    def write(self, session, event, exists):
        if not event.row:
            self.say(session, "DELETE FROM log WHERE number = %s", event.number)
            return
        columns = self.subject.columns(event.row)
        names, values = ", ".join(columns), tuple(columns.values())
        if exists and self.random.random() < 0.7:
            self.say(session, f"UPDATE log SET ({names}) = %s WHERE number = %s", values, event.number)
        else:
            self.say(session, f"INSERT INTO log (number, {names}) VALUES %s "
                              f"ON CONFLICT (number) DO UPDATE SET ({names}) = %s", (event.number, *values), values)

    def write_in_vain(self, session, undo, busy):
        for number in self.random.sample(sorted(self.table), min(2, len(self.table))) * self.is_maintained:
            if number not in busy:
                self.write(session, Event(0, 0, number, None), True)
        if not busy and self.random.random() < 0.5:
            self.say(session, "SELECT predrel.drain('messy')")
        self.say(session, undo)

    def change_dates_from(self, event):
        old, subject = self.table.get(event.number), self.subject
        if old and event.row and subject.as_ongoing(event.row) == old:
            return subject.end(event.row)
        return min(subject.start(row) for row in (old, event.row) if row)

    def begin(self, session, events, busy=()):
        """Leaves the transaction open."""
        self.say(session, "BEGIN")
        for event in events:
            if self.random.random() < 0.08:
                self.say(session, "SAVEPOINT vain")
                self.write_in_vain(session, "ROLLBACK TO vain", busy)
            self.oldest_change = min(self.oldest_change, self.change_dates_from(event))
            self.write(session, event, event.number in self.table)
            self.table[event.number] = event.row
            if not event.row:
                del self.table[event.number]
            if self.is_maintained and not busy and self.random.random() < 0.05:
                self.say(session, "SELECT predrel.drain('messy')")

    def commit(self, events):
        self.oldest_change = float("inf")
        if self.random.random() < 0.1:
            self.say(self.sql, "BEGIN")
            self.write_in_vain(self.sql, "ROLLBACK", ())
        numbers = {event.number for event in events}
        others = {number for number in numbers if self.is_maintained and self.random.random() < self.second_writer}
        parts = [[event for event in events if (event.number in others) == is_other] for is_other in (False, True)]
        writers = [(session, part) for session, part in zip(self.sessions, parts) if part]
        for session, part in writers:
            self.begin(session, part, set(self.table) | numbers if len(writers) > 1 else ())
        for session, _ in self.random.sample(writers, len(writers)):
            self.say(session, "COMMIT")
        if self.queued:
            self.say(self.sql, "SELECT predrel.drain('messy')")
        if self.purges and self.history_from() > self.oldest_change:
            raise HistoryMoved
        self.check_step()
        if self.is_maintained and not self.purges and not self.poll and self.random.random() < 0.1:
            self.check_like_one_transaction()

    def history_from(self):
        return parse_time(self.sql.value("SELECT coalesce(history_from, '-infinity')::text FROM predrel.status "
                                         "WHERE spec = 'messy'"))

    def purge(self):
        before = self.history_from()
        old = tuple(number for number, row in self.table.items() if number not in self.purged | self.waiting
                    and self.subject.end(row) is not None and self.subject.end(row) + 3 * self.subject.unit < before)
        if old:
            self.say(self.sql, "WITH gone AS (DELETE FROM log WHERE number IN %s RETURNING *) "
                               "INSERT INTO archive TABLE gone", old)
            self.purged |= set(old)

    def read_live(self):
        episodes = "start::text, finish::text, slots" if self.is_maintained else "NULL, NULL, NULL"
        return {row[0]: LiveRow(*row[1:]) for row in self.sql(
            f"SELECT solution_id, key, {episodes}, spans::text[], ids, xmin::text FROM predrel_live.messy")}

    def check_changes(self, now):
        for kind, solution_id, *values in self.sql("SELECT kind, solution_id, key, start::text, finish::text, slots "
                                                   "FROM predrel.take_changes('messy')"):
            self.test.assertEqual(solution_id in self.replayed, kind != "raised", f"{kind} {solution_id} {self}")
            self.test.assertTrue(kind != "cleared" or values[2], self)
            self.replayed[solution_id] = values
            if kind == "withdrawn":
                del self.replayed[solution_id]

        def reported(rows):
            return {number: (*row[:3], row[2] and row[3]) for number, row in rows.items()}
        self.test.assertEqual(reported(self.replayed), reported(now), self)

    def check_step(self, is_one_transaction=False):
        self.test.assertEqual(self.sql("SELECT * FROM predrel.missed"), [], self)
        now = self.read_live()
        if not self.is_maintained:
            self.test.assertLessEqual(self.live.keys(), now.keys(), self)
        else:
            self.check_changes(now)
        if self.is_maintained and (is_one_transaction or self.count_repairs() <= 1):
            self.check_ids(now)
        self.live = now

    def count_repairs(self):
        """Since the last step. After two, what lies between them is not known."""
        commits = sum(line.endswith("COMMIT;") or "drain" in line for line in self.script[self.checked:])
        self.checked = len(self.script)
        return commits - self.queued

    def check_ids(self, now):
        added = [row for number, row in now.items() if number not in self.live]
        for number, old in self.live.items():
            new = now.get(number)
            if not old.finish and (not new or new.finish):
                # Shifts let an interval overlap the one that follows it.
                others = [row for row in added if not row.finish and not (new and are_one(new, row))]
                self.test.assertFalse([row for row in others if are_one(old, row)], f"{number} pages again {self}")
            if not new:
                self.test.assertFalse([row for row in added if row[:-1] == old[:-1] or are_one(old, row)],
                                      f"{number} has a new id {self}")

    def check_like_one_transaction(self):
        starts = "SELECT key, start, finish, ids FROM predrel_live.%s"
        self.sql("BEGIN")
        self.subject.store(self.sql, "twin", "log", self.mode)
        self.sql("SELECT predrel.maintain('twin', %s, %s, history => '100 days')", duration_text(self.lateness),
                 duration_text(self.skew))
        if self.advanced is not None:
            self.sql("SELECT predrel.advance('twin', %s)", time_text(self.advanced))
        found, wanted = self.sql(starts % "messy"), self.sql(starts % "twin")
        self.sql("ROLLBACK")
        self.test.assertCountEqual(found, wanted, self)

    def check_equal_to_batch(self, time):
        if self.is_maintained and self.skew is not None and not self.poll:
            # A finish moves the present too.
            ends = [self.subject.end(row) or 0 for row in self.table.values()]
            time = -(-max(time, self.advanced or 0, *ends) // self.subject.unit) * self.subject.unit
        self.say(self.sql, "SELECT predrel.advance('messy', %s)", time_text(time))
        self.advanced = time
        for _ in range(2):
            self.check_step(True)
            has_slots = self.sql("SELECT 1 FROM pg_attribute WHERE attrelid = 'predrel_live.messy'::regclass "
                                 "AND attname = 'slots'")
            columns = PLAIN_COLUMNS + ", start, finish, slots::text" * len(has_slots)
            self.test.assertCountEqual(
                self.sql(f"SELECT {columns} FROM predrel_live.messy"),
                self.sql(f"SELECT {columns} FROM predrel.episodes('judge', as_of => %s)", time_text(time)),
                f"as of {time_text(time)} {self}")
            if self.random.random() > 0.2:
                break
            before = self.read_live()
            arguments = "" if self.purges else self.random.choice(["", ", '-infinity'", ", 'epoch'"])
            self.test.assertEqual(self.say(self.sql, f"SELECT predrel.refresh('messy'{arguments})"), [(0,)], self)
            self.test.assertEqual({number: row[:-1] for number, row in self.read_live().items()},
                                  {number: row[:-1] for number, row in before.items()}, self)
        if has_slots and self.mode == "all" and self.random.random() < 0.3:
            self.subject.check_by_oracle(self.test, self.sql, list(self.table.values()), time, self.mode)

    def prepare_sessions(self):
        for session in self.sessions:
            session(f"ROLLBACK; SET TimeZone = 'UTC'; SET work_mem = '{self.work_mem}'")

    def make_source(self):
        return "log"

    def maintain(self):
        self.say(self.sql, "SELECT predrel.maintain('messy', %s, %s, %s, changes => true, history => %s, poll => %s)",
                 *map(duration_text, (self.lateness, self.skew)), self.queued,
                 *map(duration_text, (self.history, self.poll)))

    def start(self):
        """False if the spec is rightly refused."""
        self.prepare_sessions()
        self.sql("DELETE FROM predrel.spec; DROP TABLE IF EXISTS predrel_live.messy, archive CASCADE")
        self.subject.create(self.sql)
        self.sql("ALTER TABLE log ADD number integer PRIMARY KEY; CREATE TABLE archive (LIKE log); "
                 "CREATE VIEW everything AS TABLE log UNION ALL TABLE archive")
        self.checked = 0
        try:
            self.subject.store(self.sql, "messy", self.make_source(), self.mode)
            self.subject.store(self.sql, "judge", "everything", self.mode)
            if self.is_maintained:
                self.maintain()
            else:
                self.say(self.sql, "SELECT predrel.monitor('messy', %s, %s, %s)", duration_text(self.lateness),
                         duration_text(None if self.skew is None else self.skew + self.lateness), self.queued)
        except psycopg2.Error as error:
            self.test.assertRegex(str(error), "never settles|can never hold|only processes without a key", self)
            return False
        return True

    def interrupt(self):
        """Between two transactions."""

    def deliver(self):
        """The number of solutions, or None if the case is of no use."""
        if self.subject.is_ambiguous or not self.start():
            return None
        unit, last = self.subject.unit, self.subject.last
        events = sorted(self.events())
        times = sorted(self.random.sample(range(0, last + 12 * unit, unit),
                                          self.random.randint(0, self.most_advances)))
        try:
            for time in [*times, max(events[-1].arrival if events else 0, last) // unit * unit + 15 * unit]:
                # A plain monitor must have all that the advance promises.
                is_due = [(event.arrival if self.is_maintained else event.time) <= time for event in events]
                due = list(itertools.compress(events, is_due))
                events = [event for event, taken in zip(events, is_due) if not taken]
                self.deliver_in_batches(due, events)
                self.check_equal_to_batch(time)
        except HistoryMoved:
            return None
        return len(self.live)

    def deliver_in_batches(self, due, later):
        groups = [list(group) for _, group in itertools.groupby(due, lambda event: event.arrival)]
        while groups:
            size = self.random.choice([1, 1, 1, 2, 4, 20])
            batch, groups = sum(groups[:size], []), groups[size:]
            self.commit(batch)
            self.waiting = {event.number for event in (*sum(groups, []), *later)}
            if self.purges and self.random.random() < 0.5:
                self.purge()
            self.interrupt()

    def __repr__(self):
        definition = json.dumps(self.sql.value("SELECT predrel.definition('messy')"))
        return f"\nseed {self.subject.case.seed}, work_mem {self.work_mem}\n{definition}\n" + "\n".join(self.script)
