"""Random logs, and random formulas and measures on them."""
import collections
import random
from fractions import Fraction

from oracle.stretches.aggregates import OF_SAMPLES, OF_TIME, Aggregate, Elapsed, Ewma, call_text, over
from oracle.stretches.streams import Above, Period, Signal

END = 60
# A formula is its text, and a function that says whether it is true at a time.
Formula = collections.namedtuple("Formula", "text holds kinds")
Number = collections.namedtuple("Number", "text at kinds")


def strictly(combine, *numbers):
    def at(time):
        values = [number.at(time) for number in numbers]
        return None if None in values else combine(*values)
    return at


class Case:
    def __init__(self, seed):
        self.random = random.Random(f"stretches {seed}")
        self.x, self.y, self.z = (self.signal(name, name != "z" and self.random.random() < 0.5) for name in "xyz")
        self.p = Above("p", self.z, 50)
        self.first = min(signal.rows[0][0] for signal in (self.x, self.y, self.z))

    def signal(self, name, is_linear):
        chance = self.random
        times = sorted(chance.sample(range(END - 10), chance.randint(2, 18)))
        return Signal(name, [(time, None if chance.random() < 0.07 and time > times[0] else chance.choice(
            [chance.randrange(100), 20, 80])) for time in times], is_linear, chance.choice([None, None, 4, 9]))

    def processes(self):
        described = {signal.name: {"filter": f"tag = '{signal.name}'", "value": "value",
                                   "interpolation": "linear" if signal.is_linear else "step",
                                   "max_silence": signal.silence and f"{signal.silence} s"}
                     for signal in (self.x, self.y, self.z)}
        return {**described, "p": "z > 50"}

    def stretch(self, function):
        choices = [{"seconds": self.random.choice([1, 3, 7, 20])},
                   {"since": self.random.choice([self.p, self.z, Period(self.random.choice([8, 25]))])}]
        return self.random.choice(choices + [{"count": self.random.randint(1, 5)}] * (function in OF_SAMPLES))

    def call(self):
        chance, signal = self.random, self.random.choice([self.x, self.y])
        function = chance.choice([*OF_SAMPLES, *OF_TIME, *OF_TIME, "duration", "starts", "ewma", "elapsed", "itself"])
        if function in ("ewma", "elapsed", "itself"):
            call = {"ewma": Ewma(signal, chance.randint(1, 9)), "elapsed": Elapsed(self.p), "itself": signal}[function]
            kind = function
        else:
            of = self.p if function in ("duration", "starts") else signal
            stretch = self.stretch(function.replace("starts", "count"))
            call, kind = Aggregate(function.replace("starts", "count"), of, **stretch), (function, *stretch)
        text = f"date_part('epoch', {call.sql()})" if function in ("duration", "elapsed") else call.sql()
        return Number(text, call.at, {kind})

    def number(self):
        a, b, step = self.call(), self.call(), Number("z", self.z.at, set())
        return self.random.choice([a, a, a, *(
            Number(layout.format(a.text, other.text), strictly(combine, a, other), a.kinds | other.kinds)
            for layout, combine, other in [("({} - {})", lambda u, v: u - v, b), ("({} + {})", lambda u, v: u + v, b),
                                           ("abs({} - {} * 1.0)", lambda u, v: abs(u - v), b),
                                           ("({} * {})", lambda u, v: u * v, step),
                                           ("(-{} / ({} + 1))", lambda u, v: -u / Fraction(v + 1), step)])])

    def formula(self):
        """Its limits lie near values that it takes, but no value that lasts is equal to one."""
        number = self.number()
        values = [number.at(Fraction(self.random.randrange(10 * END), 10)) or 0 for _ in range(2)]
        low, high = sorted(Fraction(round(value * 100) * 100 + self.random.choice([-37, 37]), 10 ** 4)
                           for value in values)
        layout, test = self.random.choice([("{} > {}", lambda u: u > low), ("{} <= {}", lambda u: u <= low),
                                           ("{} BETWEEN {} AND {}", lambda u: low <= u <= high)])
        return Formula(layout.format(number.text, float(low), float(high)), strictly(test, number), number.kinds)

    def measures(self):
        """Returns each measure's text, with a function of an interval's start and finish."""
        def aggregate(function, of):
            return lambda start, end: over(function, of, start, end,
                                           [sample for sample in of.samples if start <= sample[0] < end], False)

        found = {}
        for signal in self.x, self.y:
            for function in (*OF_SAMPLES, *OF_TIME, "time_of_min", "time_of_max"):
                found[call_text(function, signal)] = aggregate(function, signal)
            offset = self.random.choice([-7, -1, 2, 11])
            found[f"at_start({signal.name}, '{offset} s')"] = lambda start, _, s=signal, d=offset: s.at(start + d)
            found[f"at_end({signal.name}, '{offset} s')"] = lambda _, end, s=signal, d=offset: s.at(end + d)
        return found
