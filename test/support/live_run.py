"""One random log on its way to one monitor, in random batches. Its three promises are checked after each commit."""
import collections
import itertools
import random

import psycopg2

from oracle import database
from oracle.text import duration_text, parse_span, time_text
from oracle.times import INFINITY, between

# `time` is the row's start, or for its UPDATE, its finish. Events are written in order of `arrival`.
Event = collections.namedtuple("Event", "arrival time number row is_finish")
ROWS = f"SELECT {database.SOLUTION_COLUMNS}"


def starts_of(solution):
    """What stays the same while a solution's open ends become known."""
    key, _, spans, ids, _ = solution
    return key, tuple(span and parse_span(span)[:2] for span in spans), tuple(ids)


class Run:
    judge = "random"  # the spec whose batch answer is the right one

    def __init__(self, test, case, features):
        self.test, self.sql, self.case, self.spec = test, test.sql, case, case.spec
        self.random = chooser = random.Random(f"live {case.seed}")
        self.mode = chooser.choice(["all", "all", "first", "each"])
        self.lateness = chooser.choice([0, 0, 2, 5]) * features.unit
        self.spread = chooser.choice([0, 3, 50]) * features.unit
        self.skew = chooser.choice([None, self.lateness + self.spread + 1])
        self.queued = chooser.random() < 0.2
        self.stamp = chooser.choice(["span", None])
        self.live = {}
        self.newest = {}

    def stream(self, row):
        return row.process, row.key if self.spec.process(row.process).keyed else None

    def events(self):
        offsets = collections.defaultdict(lambda: self.random.randint(0, self.spread))
        for number, row in enumerate(self.case.rows):
            def arrival(time):
                return time + offsets[self.stream(row)] + self.random.randrange(max(1, self.lateness))
            span = row.span
            start = span.start_lo if span else 0
            inserted = arrival(start)
            if span and span.is_exact and not span.is_instant and span.end_hi < INFINITY and self.random.random() < 0.3:
                yield Event(inserted, start, number, row._replace(span=between(start, None)), False)
                yield Event(max(inserted, arrival(span.end_lo)), span.end_lo, number, row, True)
            else:
                yield Event(inserted, start, number, row, False)

    def write(self, event):
        values = database.row_values(event.row)
        if event.is_finish:
            self.sql("UPDATE log SET finish = %s, span = %s WHERE number = %s", values[3], values[4], event.number)
            return
        self.sql(f"INSERT INTO log ({database.COLUMNS}, number) VALUES %s", (*values, event.number))

    def note(self, events):
        for event in events:
            process = self.spec.process(event.row.process)
            if not event.is_finish and event.row.span and (event.row.holds is not None or not process.readings):
                stream = self.stream(event.row)
                self.newest[stream] = max(self.newest.get(stream, -INFINITY), event.time)

    def write_in_vain(self, events, undo):
        for event in self.random.sample(events, min(2, len(events))):
            self.write(event._replace(number=-1))
        if self.random.random() < 0.5:
            self.sql("SELECT predrel.drain('random')")
        self.sql(undo)

    def commit(self, events, later):
        if self.random.random() < 0.1:
            self.sql("BEGIN")
            self.write_in_vain(later, "ROLLBACK")
        self.sql("BEGIN")
        # The rows of one transaction can come in any order.
        for event in sorted(events, key=lambda event: (event.is_finish, self.random.random())):
            if self.random.random() < 0.1:
                self.sql("SAVEPOINT s")
            if self.random.random() < 0.05:
                self.sql("SAVEPOINT vain")
                self.write_in_vain(later, "ROLLBACK TO vain")
            self.write(event)
        self.sql("COMMIT")
        self.note(events)
        if not self.queued or self.random.random() < 0.5:
            self.sql("SELECT predrel.drain('random')")
            self.check_nothing_withdrawn()
            self.check_prompt()

    def check_nothing_withdrawn(self):
        now = {row[5]: row[:5] for row in self.sql(f"{ROWS}, solution_id FROM predrel_live.random")}
        for solution_id, before in self.live.items():
            after = now.get(solution_id)
            self.test.assertIsNotNone(after, f"withdrawn: {before}\n{self}")
            self.test.assertEqual(starts_of(before), starts_of(after), self)
            for old, new in zip(map(parse_span, before[2]), map(parse_span, after[2])):
                self.test.assertTrue(old == new or (old.is_ongoing and new.end_lo >= old.end_lo), (old, new, self))
        self.live = now

    def assert_live_has(self, solutions):
        missing = collections.Counter(map(starts_of, solutions))
        missing -= collections.Counter(map(starts_of, self.live.values()))
        self.test.assertFalse(missing, f"not reported yet\n{self}")

    def known_until(self, process, key):
        own_key = key if process.keyed else None
        known = self.newest.get((process.name, own_key), -INFINITY) - self.lateness
        known -= not process.readings or self.lateness > 0
        is_shared = not process.keyed and any(other.keyed for other in self.spec.processes)
        if self.skew is None or is_shared:
            return known
        return max([known, *(time - self.skew - 1 for (_, other), time in self.newest.items() if other == own_key)])

    def check_prompt(self):
        """What is certain with all streams cut at the lowest horizon is certain as they stand."""
        processes = self.spec.processes
        for key in {key for _, key in self.newest if key is not None} or [None]:
            known = min(self.known_until(process, key) for process in processes)
            if abs(known) < INFINITY // 2:
                self.assert_live_has(self.sql(f"{ROWS} FROM predrel.detect('{self.judge}', as_of => %s) WHERE key IS "
                                              "NOT "
                                              "DISTINCT FROM %s", time_text(known), key and str(key)))
        waits = any(process.absent or process.merge_gap is not None or process.max_silence for process in processes)
        if self.mode == "all" and not self.lateness and not waits and not any(
                clause.pick for clause in (*self.spec.clauses, *self.spec.relations)):
            self.assert_live_has(self.sql(f"{ROWS} FROM predrel.detect('{self.judge}')"))

    def check_equal_to_batch(self, time):
        self.sql("SELECT predrel.advance('random', %s)", time_text(time))
        for _ in range(1 + (self.random.random() < 0.15)):
            self.check_nothing_withdrawn()
            batch = self.sql(f"{ROWS} FROM predrel.detect('{self.judge}', as_of => %s)", time_text(time))
            self.test.assertCountEqual(self.live.values(), batch, f"as of {time}\n{self}")
            self.test.assertEqual(self.sql("SELECT * FROM predrel.missed"), [], self)
            if self.random.random() < 0.15:
                self.test.assertEqual(self.sql.value("SELECT predrel.refresh('random')"), 0, self)

    def start(self, events):
        self.sql("DELETE FROM predrel.spec; DROP TABLE IF EXISTS predrel_live.random")
        database.create_log(self.sql, self.spec)
        self.sql("ALTER TABLE log ADD number integer")
        database.store_spec(self.sql, self.spec, [event.row for event in events], mode=self.mode, stamp=self.stamp)

    def monitor(self):
        """False if the spec is rightly refused."""
        try:
            self.sql("SELECT predrel.monitor('random', %s, %s, %s)", duration_text(self.lateness),
                     duration_text(self.skew), self.queued)
        except psycopg2.Error as error:
            self.test.assertRegex(str(error), "never settles|can never hold|only processes without a key", self)
            return False
        return True

    def deliver(self, features):
        """The number of solutions, or None if the spec is refused."""
        events = sorted(self.events())
        self.start(events)
        last = (features.grid + 12) * features.unit
        times = sorted(self.random.sample(range(0, last, max(1, features.unit // 2)), self.random.randint(0, 4)))
        is_monitored = False
        for time in [*times, 2 * last]:
            due = [event for event in events if event.time <= time]
            events = [event for event in events if event.time > time]
            # Readings of one time must come together.
            groups = [list(group) for _, group in itertools.groupby(due, lambda event: event.arrival)]
            while groups or not is_monitored:
                size = self.random.choice([1, 1, 1, 2, 4, 20])
                batch, groups = sum(groups[:size], []), groups[size:]
                if is_monitored:
                    self.commit(batch, [event for event in events if not event.is_finish])
                    continue
                for event in batch:
                    self.write(event)
                self.note(batch)
                is_monitored = self.monitor()
                if not is_monitored:
                    return None
            self.check_equal_to_batch(time)
        return len(self.live)

    def __repr__(self):
        return (f"mode {self.mode}, lateness {self.lateness}, skew {self.skew}, queued {self.queued}, "
                f"newest {self.newest}, {self.case}")
