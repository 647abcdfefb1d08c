"""Interval timestamps hold the true time, in exact arithmetic. All times here are in microseconds."""
import math
import random
from fractions import Fraction

from support.harness import ROUNDS, DatabaseTest

HOPS = 5


class Clock:
    """Its rate stays within the drift bound, often at the very edge."""

    def __init__(self, generator, drift):
        self.drift = drift
        self.rate = 1 + Fraction(drift) * generator.choice([-1, 1, Fraction(generator.uniform(-1, 1))])
        self.offset = generator.randrange(-10**12, 10**12)

    def reading(self, time):
        return self.offset + self.rate * time

    def next_tick(self, time):
        """The first true time from `time` on at which it reads a whole microsecond."""
        return (math.ceil(self.reading(time)) - self.offset) / self.rate


class Clocks(DatabaseTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sql("""
            CREATE FUNCTION lasting(bigint) RETURNS interval RETURN ($1 || ' us')::interval;
            CREATE FUNCTION at(bigint) RETURNS timestamptz RETURN timestamptz 'epoch' + lasting($1);
            CREATE FUNCTION stamp(bigint, bigint) RETURNS intervalts RETURN predrel.instant(at($1), at($2));
            CREATE FUNCTION bounds(t intervalts) RETURNS bigint[] RETURN ARRAY[
                extract(epoch FROM predrel.start_earliest(t)) * 1e6, extract(epoch FROM predrel.end_latest(t)) * 1e6];
        """)

    def assertRoundedOutwards(self, found, low, high):
        self.assertTrue(low - 2 < found[0] <= low and high <= found[1] < high + 2, (found, float(low), float(high)))

    def test_drifted_is_the_tightest_safe_stamp(self):
        generator = random.Random(1)
        for _ in range(300 * ROUNDS):
            drift = generator.choice([0, 1e-9, 1e-6, 0.01, 0.5])
            elapsed = generator.choice([-1, 1]) * generator.randrange(10**generator.randrange(1, 14))
            found = self.sql.value("SELECT bounds(predrel.drifted(at(%s), at(0), %s))", elapsed, drift)
            self.assertRoundedOutwards(found, *sorted(elapsed / (1 + sign * Fraction(drift)) for sign in (-1, 1)))

    def test_a_stamp_holds_the_true_time_over_five_hops(self):
        generator = random.Random(2)
        for _ in range(200 * ROUNDS):
            clocks = [Clock(generator, generator.choice([0, 1e-6, 1e-4, 0.1])) for _ in range(HOPS + 1)]
            event = now = clocks[0].next_tick(generator.randrange(10**12))
            stamp = [int(clocks[0].reading(event))] * 2
            for sender, receiver in zip(clocks, clocks[1:]):
                sent = sender.next_tick(now + generator.choice([0, generator.randrange(10**10)]))
                now = receiver.next_tick(sent + generator.choice([0, generator.randrange(10**6)]))
                rtt = math.ceil((now - sent + generator.choice([0, generator.randrange(10**6)])) * sender.rate)
                sent, received = int(sender.reading(sent)), int(receiver.reading(now))
                found = self.sql.value(
                    "SELECT bounds(predrel.transfer(stamp(%s, %s), at(%s), at(%s), lasting(%s), %s, %s))",
                    *stamp, sent, received, rtt, sender.drift, receiver.drift)
                self.assertTrue(found[0] <= receiver.reading(event) <= found[1], found)

                drift1, drift2 = Fraction(sender.drift), Fraction(receiver.drift)
                self.assertRoundedOutwards(found, received - (sent - stamp[0] + rtt) * (1 + drift2) / (1 - drift1),
                                           received - (sent - stamp[1]) * (1 - drift2) / (1 + drift1))
                stamp = found

    def test_within_agrees_with_every_choice_of_true_times(self):
        generator = random.Random(3)
        for _ in range(500 * ROUNDS):
            a, b = (sorted(generator.choices(range(40), k=2)) for _ in "ab")
            limit, drift = generator.randrange(30), generator.choice([0, 0.1234])
            rounded_outwards = math.floor(limit * (1 - drift)), math.ceil(limit * (1 + drift))
            near = {abs(x - y) <= reach for reach in rounded_outwards
                    for x in range(a[0], a[1] + 1) for y in range(b[0], b[1] + 1)}
            found = self.sql.value("SELECT predrel.within(stamp(%s, %s), stamp(%s, %s), lasting(%s), %s)",
                                   *a, *b, limit, drift)
            expected = "maybe" if len(near) == 2 else "yes" if True in near else "no"
            self.assertEqual(found, expected, (a, b, limit, drift))
