"""Small inputs on which detectors tend to go wrong. The answers in cases.json are model-labelled.

Times there are seconds after the epoch. `T5` and `F5` are readings, `5` is an instant, `5-9` has a stamp and a finish,
and `5-` a NULL finish. Ids count from 1 in the order written. `[5,...)` is ongoing.
"""
import itertools
import json
import re

from support import harness
from oracle import database
from oracle.model import Row, Spec
from oracle.text import parse_span, time_text
from oracle.times import between
from support.random_specs import SECOND

CASES = json.loads((harness.ROOT / "test" / "batch" / "cases.json").read_text())


def parse_rows(text):
    ids = itertools.count(1)
    for stream in text.split(";"):
        process, *words = stream.split()
        for word in words:
            truth, start, dash, finish = re.fullmatch(r"([TF]?)(\d+)(-?)(\d*)", word).groups()
            finish = finish if dash else start
            yield Row(process, None, between(int(start) * SECOND, int(finish) * SECOND if finish else None),
                      next(ids), truth == "T" if truth else None)


def show(span):
    start, end = f"{span.start_lo / SECOND:g}", "..." if span.is_ongoing else f"{span.end_lo / SECOND:g}"
    return start if span.is_instant else f"[{start},{end})"


class Cases(harness.DatabaseTest):
    def solve(self, case, rows):
        database.create_log(self.sql, Spec([]))
        database.insert_rows(self.sql, rows)
        holds = ", holds" if any(row.holds is not None for row in rows) else ""
        found = self.sql("SELECT spans::text[] FROM predrel.match(%s, %s, options => %s, as_of => %s)",
                         case["pattern"], f"SELECT process, at AS stamp, finish, id{holds} FROM log",
                         json.dumps(case.get("options", {})),
                         time_text(case["as_of"] * SECOND) if "as_of" in case else None)
        return [" ".join(show(parse_span(span)) for span in spans) for spans, in found]

    def test_cases_in_either_order_of_rows(self):
        for case in CASES:
            with self.subTest(case["name"]):
                rows = list(parse_rows(case["rows"]))
                self.assertEqual(self.solve(case, rows), case["solutions"])
                self.assertEqual(self.solve(case, rows[::-1]), case["solutions"])

    def test_a_pattern_that_cannot_hold_warns_and_finds_nothing(self):
        rows = list(parse_rows("a 0-9; b 1-2; c 0-9"))
        for pattern in ("a contains b lag <= '0'", "a contains b lag <= '0' and a any c",
                        "a contains b and b contains c and a any c lag <= '1 microsecond'"):
            with self.subTest(pattern):
                del self.sql.notices[:]
                self.assertEqual(self.solve({"pattern": pattern}, rows), [])
                self.assertIn("WARNING", "".join(self.sql.notices))
