"""A pager that follows the changes ends with just the open alarms that are not shelved, whatever happens meanwhile."""
import collections
import random

from on_call.test_alarms import LEVELS
from support import harness
from support.boiler import COLUMNS, define, hour

SERVER = harness.Server("on_call")
SPECS, UNITS = ["s", "t"], "abc"


class Run:
    def __init__(self, test, seed):
        self.test, self.seed, self.random = test, seed, random.Random(f"pager {seed}")
        self.known, self.open, self.totals, self.hours, self.script = set(), set(), collections.Counter(), 0, []
        SERVER.create_database("pager")
        self.connect()
        self.writer(f"CREATE TABLE log ({COLUMNS}); CREATE INDEX ON log (unit, at)")
        for name in SPECS:
            define(self.writer, LEVELS, name)
            self.writer("SELECT predrel.maintain(%s, changes => true, history => '300 days')", name)

    def connect(self):
        self.writer, self.operator, *self.takers = (SERVER.connect("pager") for _ in range(4))
        # These are the changes of a taker that has yet to commit, and whether an operator has yet to.
        self.taking, self.is_operating = None, False
        self.writer("SET synchronous_commit = on; SET lock_timeout = '5 s'")
        self.operator("SET synchronous_commit = on")
        for taker in self.takers:
            taker("SET synchronous_commit = on")

    def say(self, session, text, *parameters):
        self.script.append(session.cursor.mogrify(text, parameters).decode())
        return session(text, *parameters)

    def write(self):
        chance, unit = self.random, self.random.choice(UNITS)
        self.hours += 1
        if chance.random() < 0.75:
            time = self.hours - chance.choice([0, 0, 0, 4.5])
            self.say(self.writer, f"INSERT INTO log VALUES ('{unit}', 'x', {hour(time)}, "
                                  f"{chance.choice([0, 0, 60, 70, 90])})")
        else:
            self.say(self.writer, f"UPDATE log SET value = 90 - value WHERE unit = '{unit}' AND "
                                  f"at > {hour(self.hours - 4)}")

    def operate(self):
        chance = self.random
        self.finish_operating()
        self.say(self.operator, "BEGIN")
        self.is_operating = True
        alarms = self.operator("SELECT spec, solution_id FROM predrel.alarms")
        if alarms and chance.random() < 0.3:
            self.say(self.operator, "SELECT predrel.acknowledge(%s, %s)", *chance.choice(sorted(alarms)))
        else:
            self.say(self.operator, "SELECT predrel.shelve(%s, %s, now() + %s)", chance.choice(SPECS),
                     chance.choice([*UNITS, None]), chance.choice(["1 h", "0", "0"]))

    def finish_operating(self):
        if self.is_operating:
            self.say(self.operator, "COMMIT")
        self.is_operating = False

    def take(self, most=None):
        """The taker stays in its transaction while the others go on. Ending a shelf would make it wait."""
        self.finish_taking()
        self.finish_operating()
        taker, spec = self.random.choice(self.takers), self.random.choice([*SPECS, None])
        self.say(taker, "BEGIN")
        self.taking = taker, (
            self.say(taker, "SELECT %s, kind, solution_id, finish FROM predrel.take_changes(%s, %s)", spec, spec, most)
            if spec and most else
            self.say(taker, "SELECT spec, kind, solution_id, finish FROM predrel.take_all_changes(%s)", most))

    def finish_taking(self, commits=True):
        if not self.taking:
            return
        taker, changes = self.taking
        self.say(taker, "COMMIT" if commits else "ROLLBACK")
        self.taking = None
        for spec, kind, solution_id, finish in changes if commits else []:
            self.page((spec, solution_id), kind, finish)

    def page(self, alarm, kind, finish):
        self.totals[kind] += 1
        if kind in ("shelved", "unshelved"):
            return
        self.test.assertEqual(alarm in self.known, kind != "raised", f"{kind} {alarm} in {self}")
        self.known.add(alarm)
        if kind != "acknowledged":
            (self.open.add if finish is None and kind != "withdrawn" else self.open.discard)(alarm)

    def crash(self):
        SERVER.stop("immediate")
        SERVER.start()
        self.script.append("-- a crash")
        self.connect()

    def check(self):
        """An alarm that is open and was not given must be under a shelf."""
        self.take()
        self.finish_taking()
        shelves, live, held = {}, set(), set()
        for spec in SPECS:
            for kind, key in self.writer("SELECT kind, key FROM predrel.journal(%s)", spec):
                if kind in ("shelved", "unshelved"):
                    shelves[spec, key] = kind == "shelved"
            for solution_id, key in self.writer(f"SELECT solution_id, key FROM predrel_live.{spec} "
                                                "WHERE finish IS NULL"):
                live.add((spec, solution_id))
                if (spec, solution_id) not in self.known:
                    self.test.assertTrue(shelves.get((spec, key)) or shelves.get((spec, None)), f"{spec} {key} {self}")
                    held.add((spec, solution_id))
        self.test.assertEqual(self.open, live - held, self)
        listed = self.writer("SELECT spec, solution_id, state = 'shelved' FROM predrel.alarms WHERE finish IS NULL")
        self.test.assertCountEqual(listed, [(*alarm, alarm in held) for alarm in live], self)
        self.totals["held"] += len(held)

    def run(self, steps=300):
        actions = {self.write: 10, self.operate: 3, self.finish_operating: 2, self.check: 1,
                   lambda: self.take(self.random.choice([1, 3, None])): 2,
                   lambda: self.finish_taking(self.random.random() < 0.7): 2}
        for step in range(steps):
            self.random.choices(list(actions), actions.values())[0]()
            if step == steps // 2:
                self.crash()
        self.check()
        for session in self.writer, self.operator, *self.takers:
            session.close()
        return self.totals

    def __str__(self):
        return f"seed {self.seed}\n" + ";\n".join(self.script[-60:])


class RandomPagers(harness.DatabaseTest):
    def test_a_pager_has_the_open_alarms(self):
        self.addCleanup(SERVER.start().stop)
        totals = sum((Run(self, seed).run() for seed in harness.seeds(3)), collections.Counter())
        for kind in "raised", "cleared", "escalated", "revised", "withdrawn", "acknowledged", "held":
            self.assertGreater(totals[kind], 3, kind)
