"""What the functions return for specs with values, formulas and measures."""
import datetime
import itertools
import json
import re
import math
from xml.etree import ElementTree

import psycopg2

from values.plant import PlantTest, event, reading, signal

X = {"x": signal("x")}
HOT = {**X, "hot": {"formula": "x > 5", "measures": {"peak": "max(x)", "n": "count(x)", "long": "duration()"}}}


class Slots(PlantTest):
    def test_settings_change_nothing(self):
        self.write("x 0.5=0.30000000000000004 90000=0 90001=0")
        self.sql("SET TimeZone = 'Asia/Kathmandu'")
        self.define({**X, "u": {"formula": "x > 0", "measures": {
            "peak": "max(x)", "long": "duration()", "time": "to_timestamp(count(x))", "small": "max(x)::float4",
            "longs": "ARRAY[duration()]", "day": "date '2020-02-01'"}}}, "u")
        plain = self.slots()
        self.sql("SET DateStyle = 'SQL, DMY'; SET IntervalStyle = iso_8601; SET extra_float_digits = -10;"
                 "SET TimeZone = 'America/St_Johns'")
        self.assertEqual(self.slots(), plain)
        slot = plain[0]["u"]
        self.assertEqual((slot["peak"], slot["day"]), (0.30000000000000004, "2020-02-01"))
        self.assertIn(slot["long"], ("24:59:59.5", "1 day 00:59:59.5"))
        self.assertEqual(slot["longs"], [slot["long"]])
        self.assertRegex(slot["start"], r"^1970-01-01T00:00:00\.50*(Z|\+00:00)$")
        self.assertRegex(slot["time"], r"^1970-01-01T00:00:01(Z|\+00:00)$")

    def test_numbers_that_are_not_finite_are_strings(self):
        self.write("x 1=inf 2=-inf 3=1 4=NaN; a 0=1 9=0")
        self.define({**X, "a": reading("a", measures={
            "top": "max(x)", "low": "min(x)", "total": "sum(x)", "n": "count(x)", "last": "at_end(x)"})}, "a")
        slot = self.slots()[0]["a"]
        self.assertEqual([slot[name] for name in ("top", "low", "total", "n", "last")],
                         ["Infinity", "-Infinity", "NaN", 3, None])
        self.assertEqual([slots["x"]["value"] for slots in self.slots("process => 'x'")][:3],
                         ["Infinity", "-Infinity", 1])

    def test_text_signals(self):
        self.write("m 0=1 5=2 7 10=2 15=3 20=1")
        self.define({"m": signal("m", value="(ARRAY['off', 'é\"\\', ''])[value::int]"), "u": {
            "formula": "m <> 'off'", "split_by": "m",
            "measures": {"is": "at_start(m)", "was": "at_start(prev(m))", "next": "at_end(m)", "n": "count(m)"}}}, "u")
        self.assertEqual(self.spans(), [(5, 15), (15, 20)])
        self.assertEqual([[slots["u"][name] for name in ("was", "is", "next", "n")] for slots in self.slots()],
                         [["off", 'é"\\', "", 2], ['é"\\', "", "off", 1]])

    def test_ids_compare_in_their_own_type(self):
        self.sql("INSERT INTO log VALUES (9, 'k', 'a', 'epoch'), (10, 'k', 'b', 'epoch')")
        for id, holds in (("id", True), ("id::text", False), ("lpad(id::text, 32, '0')::uuid", True),
                          ("ROW(unit, id)", True), ("id::numeric / 4", True), ("at + id * interval '1 s'", True),
                          ("ARRAY[id]", True), ("id::varchar(5)", False)):
            self.define({"a": event("a"), "b": event("b")}, "a precedes|equals b where (a.id < b.id)", id=id)
            with self.subTest(id):
                self.assertEqual([type(slots["b"]["id"]) for slots in self.slots()], [str] * holds)

    def test_names_with_quotes_and_capitals(self):
        self.write("x 0=9 5=1; a 7")
        self.define({"ZN-T": signal("x"), 'a"b': event("a"), "Hot": {
            "formula": '"ZN-T" > 5', "measures": {"Peak": 'MAX("ZN-T")', "it's": "1"}, "keep_if": "PEAK > 1"},
            "u": "HOT OR hot"}, 'u equals hot, HOT precedes "a""b" where (hOt.peak = 9 AND "a""b".START > hot.finish)')
        slots, = self.slots()
        self.assertEqual(set(slots), {"u", "Hot", 'a"b'})
        self.assertEqual(set(slots["Hot"]), {"start", "finish", "Peak", "it's"})


class Functions(PlantTest):
    def setUp(self):
        super().setUp()
        self.write("x 0=1 10=7 20=9 30=2 40=6 50=0")
        self.write("x 5=8", unit="other")
        self.define(HOT)

    def test_arguments(self):
        self.assertEqual(self.spans(), [(10, 30), (40, 50), (5, None)])
        self.assertEqual(self.spans("keys => '{other}'"), [(5, None)])
        self.assertEqual(self.spans("keys => '{}'"), [])
        self.assertEqual(len(self.spans("max_solutions => 2")), 2)
        self.assertEqual(self.spans("process => 'HOT', mode => 'first'"), [(10, 30), (5, None)])
        self.assertEqual(len(self.spans("process => 'x', max_solutions => 4")), 4)
        self.assertEqual(self.slots("since => to_timestamp(25), until => to_timestamp(40)"), self.slots()[::2])
        self.assertEqual(self.spans("since => to_timestamp(30), until => to_timestamp(40)"), [(5, None)])
        with self.assertFails("42704", '"hot"'):
            self.spans("process => 'hott'")

    def test_detect_intervals_and_match_agree(self):
        expected = self.episodes("key, span::text")
        options = json.dumps({"hot": HOT["hot"]})
        for call in ("detect('s')", "intervals('s', 'hot')", *(
                f"{function}('hot', 'SELECT at AS stamp, unit AS key, {columns} FROM log', options => '{options}')"
                for function in ("match", "match_episodes") for columns in ("point AS process, value", "value AS x"))):
            self.assertCountEqual(self.sql(f"SELECT key, span::text FROM predrel.{call}"), expected, call)

    def test_a_wide_query(self):
        found = self.sql("""
            SELECT date_part('epoch', start), date_part('epoch', finish) FROM predrel.match_episodes('u', $$
                SELECT to_timestamp(t) AS stamp, a AS "Big A", b, c FROM (VALUES (0, 1.5, false, 'on'),
                    (1, NULL, true, NULL), (2, 2, NULL, NULL), (3, NULL, NULL, 'off')) r(t, a, b, c)$$,
                options => %s)""", json.dumps({"u": "\"Big A\" > 1 AND b AND c = 'on'"}))
        self.assertEqual(found, [(1, 3)])

    def test_explain_names_each_process(self):
        self.assertLessEqual({"x", "hot"}, {name for name, in self.sql("SELECT subject FROM predrel.explain('s')")})

    def test_timeline_draws_a_signal_above_the_lanes(self):
        text = self.sql.value("SELECT predrel.timeline('s', key => 'k')")
        self.assertRegex(text, r"(?ms)^ *x .*^ *hot \[")
        picture = ElementTree.fromstring(self.sql.value("SELECT predrel.timeline('s', key => 'k', format => 'svg')"))
        heights = {"".join(label.itertext()): float(label.get("y")) for label in picture.findall(".//{*}text")}
        self.assertLess(heights["x"], heights["hot"])

    def test_timeline_takes_flat_and_extreme_signals(self):
        for rows in "x 0=7 9=7", "x 0=inf 3=-inf 4=NaN 9=7", "x 0=1e308 9=-1e308", "x 0=7", "x 0=NaN":
            self.sql("TRUNCATE log")
            self.write(rows)
            self.sql("SELECT predrel.timeline('s')")
            for element in ElementTree.fromstring(self.sql.value("SELECT predrel.timeline('s', "
                                                                 "format => 'svg')")).iter():
                self.assertNotRegex(" ".join(element.attrib.values()), r"(?i)nan|inf|\d{9}", rows)

    def test_a_view_has_typed_columns(self):
        self.define(HOT, "x during hot")
        self.sql("SELECT predrel.create_view('s', 'found')")
        self.addCleanup(self.sql, "DROP VIEW found")
        self.assertEqual(self.sql("SELECT x_value, hot_peak, hot_n, hot_long, pg_typeof(x_value)::text, "
                                  "pg_typeof(hot_n)::text FROM found"),
                         [(9, 9, 2, datetime.timedelta(seconds=20), "double precision", "bigint")])


class Periods(PlantTest):
    def check(self, length, origin, since, until):
        self.sql("SET TimeZone = 'America/Chicago'; TRUNCATE log")
        self.sql("INSERT INTO log(unit, point, at, value) VALUES ('k', 'a', %s, 1), ('k', 'a', %s, 0)", since, until)
        period = f"period('{length}', '{origin}')" if origin else f"period('{length}')"
        self.define({"a": reading("a", split_by=period)}, time_zone="America/Chicago")
        expected = self.sql("""
            SELECT DISTINCT date_part('epoch', local::timestamptz)
            FROM generate_series(%s::timestamp, '2002-12-31', %s) local
            WHERE local::timestamptz > %s AND local::timestamptz < %s ORDER BY 1""",
                            origin or "2001-01-01", length, since, until)
        self.sql("SET TimeZone = 'Asia/Tokyo'")
        self.assertEqual([(start,) for start, _ in self.spans()[1:]], expected)

    def test_both_clock_changes(self):
        for length, origin in (("1 day", None), ("1 hour", None), ("15 min", None), ("45 min", None),
                               ("8 hours", "2001-01-01 02:30"), ("8 hours", "2001-01-01 01:30"), ("1 week", None),
                               ("1 day", "2001-01-01 02:30"), ("25 min", None)):
            for since, until in (("2001-03-30 00:01", "2001-04-03"), ("2001-10-26 00:01", "2001-10-30"),
                                 ("2001-04-01 03:10", "2001-04-02"), ("2001-10-28 01:10-05", "2001-10-29")):
                with self.subTest(length=length, origin=origin, since=since):
                    self.check(length, origin, since, until)

    def test_months(self):
        for length, origin in ("1 month", None), ("3 months", "2001-01-01 02:30"), ("1 year", None):
            with self.subTest(length):
                self.check(length, origin, "2001-01-15", "2002-06-15")


class Arithmetic(PlantTest):
    def test_a_window_forgets_what_has_left_it(self):
        for big in "1e16", "inf", "-inf", "1e308":
            self.sql("TRUNCATE log")
            self.write(f"x 0=1 1={big} 2=1 3=1 4=1 5=1 6=1 7=2")
            for formula in "sum(x, '3 s') = 3", "avg(x, '3 s') = 1 AND count(x, '3 s') = 3":
                self.define({**X, "u": formula})
                with self.subTest(big=big, formula=formula):
                    self.assertEqual(self.spans(), [(4, 7)])
                    self.assertEqual(self.spans("since => to_timestamp(6)"), [(4, 7)])

    def test_stddev(self):
        self.define({**X, "a": reading("a", measures={"whole": "stddev(x)", "last": "at_end(stddev(x, '10 s'))"})})
        for value in "sin(i)", "1e9 + sin(i)", "0.1", "CASE WHEN i < 50 THEN 1e12 * i ELSE 0.1 END":
            self.sql(f"TRUNCATE log; INSERT INTO log SELECT i, 'k', 'x', to_timestamp(i), {value} "
                     "FROM generate_series(0, 99) i")
            self.write("a 0=1 100=0")
            (whole, last), = self.sql("SELECT stddev(value::text::numeric), stddev(value::text::numeric) "
                                      "FILTER (WHERE id > 90) FROM log WHERE point = 'x'")
            slot = self.slots()[0]["a"]
            self.assertTrue(math.isclose(slot["whole"], whole, rel_tol=1e-6), (value, slot, whole))
            self.assertTrue(math.isclose(slot["last"], last, rel_tol=1e-6), (value, slot, last))

    def outcome(self, query, *parameters):
        try:
            return self.sql.value(query, *parameters)
        except psycopg2.DataError as error:
            return error.pgcode

    def test_simple_formulas_agree_with_postgresql(self):
        formulas = ("x * y > 0", "x / y > 0", "x + y > 1e308", "x - y = x - y", "-x < y", "abs(x) >= y",
                    "NOT (x > 0 AND y > 0)", "x > 0 OR y > 0", "y <> 0 AND x / y > 1", "(x > y) IS NULL",
                    "(x > 0)::int / 2 = 0", "3 / ((x > 0)::int + (y > 0)::int) = 1", "x::int / 2 = y",
                    "(x > 0)::int + 2147483647 > 0", "x < 'NaN'", "x = 1 / 2", "x * 0 < y", "x BETWEEN y AND 3")
        values = None, "0", "3", "-1", "1e308", "1e-308", "inf"
        for formula, x, y in itertools.product(formulas, values, values):
            row = "SELECT timestamptz 'epoch' AS stamp, %s::float8 AS x, %s::float8 AS y, 1 AS z OFFSET 0"
            row = self.sql.cursor.mogrify(row, (x, y)).decode()
            guarded = re.sub(r"/ (y|\(\(.*\))", r"/ nullif(\1, 0)", formula)
            with self.subTest(formula=formula, x=x, y=y):
                self.assertEqual(
                    self.outcome("SELECT count(*) = 1 FROM predrel.match('u', %s, options => %s)",
                                 row, json.dumps({"u": f"z = 1 AND ({formula})"})),
                    self.outcome(f"SELECT ({guarded}) IS TRUE FROM ({row}) r"))


class Steps(PlantTest):
    def test_clock_error_comes_after_shifts_and_cooldown(self):
        self.write("a 10=1 20=0 39=1 45=0 50=1 60=0 70=1 72=0")
        self.define({"a": reading("a", shift_start="2 s", shift_end="-1 s", cooldown="30 s", clock_error="1 s")})
        self.assertEqual(self.spans("maybe => true"), [(11, 20), (51, 60)])

    def test_shifts_move_both_ends_of_a_sampled_bound(self):
        self.write("a 0=0 10=1 20=1 30=0")
        self.define({"a": reading("a", sampled=True)})
        (start, finish), = self.spans()
        self.define({"a": reading("a", sampled=True, shift_start="-3 s", shift_end="5 s")})
        self.assertEqual(self.spans(), [(start - 3, finish + 5)])

    def test_cooldown_of_sampled_intervals(self):
        self.write("a 0=0 1=1 2=1 3=0 4=0 5=1 6=1 7=0 100=0 101=1 102=1 103=0")
        self.define({"a": reading("a", sampled=True)})
        every = self.spans()
        self.define({"a": reading("a", sampled=True, cooldown="50 s")})
        self.assertEqual(self.spans(), every[::2])

    def test_optional_slots_beside_expressions(self):
        self.write("a 0 100; b 5 200; ack 2 7 8 203")
        for pattern, expected in (
                ("(a | b) precedes ack? gap <= '3 s'", [(0, 2), (5, 7), (5, 8), (100, None), (200, 203)]),
                ("(a | b) precedes first ack? gap <= '3 s'", [(0, 2), (5, 7), (100, None), (200, 203)]),
                ("(a ; b) precedes ack? gap <= '2 s'", [(0, 7), (0, None), (100, None)]),
                ("(a ; b within '9 s') precedes last ack? within '6 s'", [(0, 203)])):
            self.define({name: event(name) for name in ("a", "b", "ack")}, pattern)
            with self.subTest(pattern):
                self.assertCountEqual(self.episodes(
                    "date_part('epoch', start), date_part('epoch', (slots->'ack'->>'start')::timestamptz)"), expected)

    def test_a_parallel_scan_gives_the_same(self):
        self.sql("""INSERT INTO log SELECT i, i % 3, (ARRAY['x', 'm'])[i % 2 + 1], to_timestamp(i / 18), sin(i / 40.0)
                    FROM generate_series(1, 40000) i; ANALYZE log""")
        self.define({**X, "m": signal("m", value="repeat('ab', (value * 3)::int)"), "u": {
            "formula": "avg(x, '3 s') > 0", "measures": {"total": "sum(x)", "m": "at_end(m)"}}})
        self.sql("SET max_parallel_workers_per_gather = 0")
        serial = self.slots()
        self.assertGreater(len(serial), 100)
        self.sql("SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 2")
        self.assertEqual(self.slots(), serial)
        self.sql("SET work_mem = '64kB'")
        self.assertEqual(self.slots(), serial)
