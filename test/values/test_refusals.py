"""What formulas, measures, conditions and optional steps refuse, and how they say so."""
import time

from values.plant import PlantTest, event, needed, reading, signal

SYNTAX, UNKNOWN, INVALID, UNSUPPORTED, LIMIT, TYPE = "42601", "42704", "22023", "0A000", "54000", "42804"
BASE = {"temp": signal("temp"), "word": signal("word", value="point"), "fan": reading("fan")}


class Refusals(PlantTest):
    def define(self, processes, pattern=None):
        return super().define(needed(processes, pattern) if pattern else processes, pattern)

    def refused(self, sqlstate, text, processes, pattern="u"):
        with self.subTest(processes=processes, pattern=pattern), self.assertFails(sqlstate, text):
            self.define({**BASE, **processes}, pattern)

    def test_formulas(self):
        for sqlstate, text, formula in (
                (INVALID, "itself", "u AND fan"), (INVALID, "a constant", "1 > 0"),
                (INVALID, "names no process", "period('1 day') > '2020-01-01'"),
                (UNSUPPORTED, "subquery", "temp > (SELECT 1)"), (UNSUPPORTED, "parameter", "temp > $1"),
                (UNSUPPORTED, "volatile", "temp > random()"), (UNSUPPORTED, "volatile", "avg(temp * random(), '1 s') "
                                                               "> 0"),
                (TYPE, "boolean", "temp AND fan"), ("42883", "operator", "word > 1"),
                (TYPE, "avg()", "avg(word, '1 s') > 1"), (TYPE, "active()", "active(temp) > 1"),
                (TYPE, "rate()", "rate(fan) > 1"), (INVALID, "positive", "ago(temp, '-1 s') > 1"),
                (INVALID, "positive", "avg(temp, '0') > 1"), (INVALID, "month", "avg(temp, '1 month') > 1"),
                (INVALID, "constant", "prev(temp, NULL) > 1"), (INVALID, "measures", "integral(temp) > 1"),
                (INVALID, "max", "max(temp) > 1"), (SYNTAX, "", "temp >"), (SYNTAX, "", "fan; SELECT 1"),
                (SYNTAX, "", "fan FROM log"), (SYNTAX, "", "fan, fan"), (SYNTAX, "", ""),
                (UNSUPPORTED, "", "generate_series(1, temp::int) > 1"), ("42803", "", "pg_catalog.max(temp) > 1"),
                (UNKNOWN, 'Did you mean "value"', "fan AND valeu > 1"),
                (UNKNOWN, 'Did you mean "temp"', "temp > 0 AND tmep > 1")):
            self.refused(sqlstate, text, {"u": formula})

    def test_stretches(self):
        for sqlstate, text, formula in (
                (INVALID, "between 0 and 1, not 95", "percentile(temp, 95, '1 h') > 1"),
                (INVALID, "needs a stretch", "percentile(temp, 0.5) > 1"),
                (INVALID, "not 0", "avg(temp, 0) > 1"), (INVALID, "not 2.5", "avg(temp, 2.5) > 1"),
                (LIMIT, "1000000", "avg(temp, 1000001) > 1"),
                (INVALID, "number of samples", "integral(temp, 9) > 1"),
                (INVALID, "never reset", "sum(temp, since => 1) > 1"),
                (INVALID, 'no argument "from"', 'sum(temp, "from" => fan) > 1'),
                (INVALID, 'no argument "since"', "rate(temp, since => fan) > 1"),
                (INVALID, 'no argument "wrap"', "sum(temp, '1 h', wrap => 5) > 1"),
                (INVALID, "does not take 3", "sum(temp, '1 h', since => fan) > 1"),
                (INVALID, "for measures", "time_of_max(temp) IS NULL"), (INVALID, "positive", "ewma(temp, '0') > 1"),
                (TYPE, "elapsed()", "elapsed(temp) > '1 s'"), (TYPE, "median()", "median(word, 3) > 1"),
                (LIMIT, "time_avg", " + ".join(f"time_avg(temp, '{n} s')" for n in range(1, 6)) + " > 1")):
            self.refused(sqlstate, text, {"u": formula})

    def test_cycles(self):
        self.refused(INVALID, "itself", {"u": "v AND fan", "v": "ago(u, '1 s')"})
        self.refused(INVALID, "itself", {"u": reading("u", measures={"d": "duration(v)"}), "v": "NOT u"})
        self.refused(INVALID, "itself", {"u": {"formula": "fan", "split_by": "v"}, "v": "NOT u"})

    def test_an_error_points_into_the_formula(self):
        for formula, position in ("fan AND tmep > 1", 9), ("fan AND word > 1", 14), ("'é' = word AND nil", 16):
            with self.subTest(formula), self.assertRaises(Exception) as caught:
                self.define({**BASE, "u": formula})
            found = caught.exception.diag
            self.assertEqual((found.internal_query, found.internal_position), (formula, str(position)))

    def test_columns_that_do_not_go_together(self):
        self.refused(INVALID, "holds", {"u": signal("u", holds="true")})
        self.refused(INVALID, "source", {"u": {"formula": "fan", "source": "log"}})
        self.refused(INVALID, "max_silence", {"u": {"formula": "fan", "max_silence": "1 s"}})
        self.refused(INVALID, "sampled", {"u": {"formula": "fan", "sampled": True}})
        self.refused(INVALID, "has steps", {"v": {"formula": "temp + 1", "min_duration": "1 s"}, "u": "v > 1"})
        self.refused(INVALID, "no intervals", {"u": "temp + 1"})
        self.refused(INVALID, "cooldown", {"u": reading("u", cooldown="-1 s")})

    def test_uncertain_bounds(self):
        for columns in {"sampled": True}, {"clock_error": "1 s"}:
            self.refused(UNSUPPORTED, "exact times", {"v": reading("v", **columns), "u": "v AND fan"})
        self.refused(UNSUPPORTED, "exact times", {"u": reading("u", sampled=True, split_by="temp")})
        self.refused(UNSUPPORTED, "exact times", {"u": reading("u", sampled=True, measures={"m": "max(temp)"})})
        self.define({**BASE, "u": reading("u", clock_error="1 s", split_by="temp", measures={"m": "max(temp)"})}, "u")

    def test_uncertain_stamps(self):
        with self.assertFails(UNSUPPORTED, "exact times"):
            self.sql("""SELECT * FROM predrel.match('u', $$SELECT 'a' AS process,
                            intervalts '2020-01-01 .. 2020-01-02' AS stamp$$,
                            options => '{"u": "NOT a"}')""")

    def test_measures(self):
        for name in "start", "finish", "id", "value":
            self.refused(INVALID, name, {"u": reading("u", measures={name: "max(temp)"})})
        for sqlstate, text, measure in ((INVALID, "max(temp)", "temp"), (INVALID, "rate", "rate(temp)"),
                                        (TYPE, "integral()", "integral(word)"), (TYPE, "duration()", "duration(temp)"),
                                        (UNSUPPORTED, "subquery", "(SELECT 1)"), (UNSUPPORTED, "volatile", "random()")):
            self.refused(sqlstate, text, {"u": reading("u", measures={"m": measure})})
        self.refused(TYPE, "boolean", {"u": reading("u", keep_if="max(temp)")})
        self.refused(UNKNOWN, '"peak"', {"u": reading("u", measures={"peak": "max(temp)"}, keep_if="paek > 1")})

    def test_patterns(self):
        events = {name: event(name, measures={"peak": "max(temp)"}) for name in "abc"}
        for sqlstate, text, pattern in (
                (UNKNOWN, '"peak"', "a precedes b where (b.paek > 1)"),
                (UNKNOWN, "side", "a precedes b where (c.peak > 1), a precedes c"),
                (TYPE, "boolean", "a precedes b where (b.peak)"),
                (UNSUPPORTED, "subquery", "a precedes b where (b.peak > (SELECT 1))"),
                (UNSUPPORTED, "volatile", "a precedes b where (random() > 0.5)"),
                (SYNTAX, "", "a precedes b where (b.peak > 1"),
                (INVALID, "optional", "a precedes b?, b precedes c?"),
                (INVALID, "optional", "a precedes b?, no c precedes b")):
            self.refused(sqlstate, text, events, pattern)

    def test_a_spec_needs_a_required_slot(self):
        with self.assertFails(INVALID, "optional"):
            self.define({"a": event("a", optional=True)}, "a")
        with self.assertFails(INVALID, "key"):
            self.define({"a": event("a", key=None), "b": event("b")}, "a precedes b?")

    def test_limits(self):
        def measures(count):
            return {"u": reading("u", measures={f"m{n}": f"max(temp) + {n}" for n in range(count)})}, "u"

        def back(count):
            return {"u": f"prev(temp, {count}) > 0"}, "u"

        def optional(count):
            return ({f"o{n}": event(f"o{n}") for n in range(count)},
                    ", ".join(f"fan precedes o{n}?" for n in range(count)))

        self.write("temp 0=1 1=2; fan 0=1 2=0; u 0=1 2=0; o1 5")
        for build, limit in (measures, 32), (back, 1000), (optional, 6):
            processes, pattern = build(limit)
            self.define({**BASE, **processes}, pattern)
            self.spans()
            self.refused(LIMIT, str(limit), *build(limit + 1))

    def test_nesting_is_limited(self):
        self.define({**BASE, "u": "prev(" * 16 + "temp" + ")" * 16 + " > 0"})
        self.refused(LIMIT, "16", {"u": "prev(" * 18 + "temp" + ")" * 18 + " > 0"})

    def test_a_failing_formula_names_the_process_the_key_and_the_time(self):
        self.write("temp 0=1 61=0 70=1; fan 0=1 61=0", unit="boiler")
        for columns in ("ln(temp) > 0", "ln(temp::numeric) > 0", "max(ln(temp), '1 s') > 0",
                        {"formula": "temp < 9", "split_by": "ln(temp)"},
                        {"formula": "temp = 0", "measures": {"m": "ln(min(temp))"}}):
            self.define({**BASE, "share": columns}, "share")
            for text in "logarithm of zero", '"share"', "boiler", "00:01:01":
                with self.subTest(columns=columns, text=text), self.assertFails("2201E", text):
                    self.slots()

    def test_a_failing_condition_names_the_key(self):
        self.write("temp 61=0; a 70", unit="boiler")
        self.define({"temp": signal("temp"), "a": event("a")}, "temp precedes a where (ln(temp.value) > 0)")
        with self.assertFails("2201E", "boiler"):
            self.slots()

    def test_period_needs_a_finite_as_of(self):
        self.write("fan 0=1")
        self.define({**BASE, "u": {"formula": "fan", "split_by": "period('1 day')"}}, "u")
        with self.assertFails(INVALID, "as_of"):
            self.spans("as_of => 'infinity'")

    def test_a_cancel_stops_endless_splitting(self):
        self.write("fan 0=1 31536000=0")
        for formula in {"formula": "fan", "split_by": "period('1 microsecond')"}, "fan AND period('1 us') IS NULL":
            self.define({**BASE, "u": formula}, "u")
            sql, began = self.connect(), time.monotonic()
            sql("SET statement_timeout = '200 ms'")
            with self.assertFails("57014"):
                sql("SELECT count(*) FROM predrel.episodes('s')")
            self.assertLess(time.monotonic() - began, 10)

    def test_monitors_refuse_an_optional_slot_that_never_settles(self):
        self.define({"a": event("a"), "b": event("b")}, "a precedes b?")
        with self.assertFails(UNSUPPORTED, "never settles"):
            self.sql("SELECT predrel.monitor('s')")

    def test_refresh_takes_up_formulas_after_an_edit(self):
        self.define({"a": reading("a")}, "a")
        self.sql("SELECT predrel.monitor('s')")
        self.addCleanup(self.sql, "SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")
        self.define({"x": signal("x"), "a": "x > 1"}, "a")
        self.write("x 0=2 1=0")
        self.assertEqual(self.sql("SELECT predrel.refresh('s', '-infinity')"), [(1,)])
        self.assertEqual(self.sql("SELECT slots FROM predrel_live.s"), self.episodes("slots"))

    def test_a_superuser_does_not_run_the_owners_function(self):
        self.sql("""CREATE FUNCTION who() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
                    BEGIN RAISE NOTICE 'run by %', current_user; RETURN 1; END $$""")
        for columns in ("temp > who()", "prev(temp, who()) > 0", "avg(temp, who() * interval '1 s') > 0",
                        reading("u", measures={"m": "max(temp) + who()"}), reading("u", split_by="temp + who()")):
            self.define({**BASE, "u": columns}, "u")
            for start in "monitor", "maintain":
                self.admin(f"SELECT predrel.{start}('s'); SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")
            self.assertNotIn("run by postgres", "".join(self.admin.notices), columns)

    def test_nor_does_a_superuser_who_refreshes_or_writes_after_an_edit(self):
        self.sql("""CREATE FUNCTION whom() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
                    BEGIN RAISE NOTICE 'run by %', current_user; RETURN 1; END $$""")
        self.define({"a": reading("a")}, "a")
        self.sql("SELECT predrel.monitor('s')")
        self.addCleanup(self.sql, "SELECT predrel.unmonitor('s'); DROP TABLE predrel_live.s")
        self.define({"x": signal("x"), "a": "prev(x, whom()) > whom()"}, "a")
        self.admin("INSERT INTO log(unit, point, at, value) VALUES ('k', 'a', now(), 1)")
        self.admin("SELECT predrel.refresh('s')")
        self.admin("INSERT INTO log(unit, point, at, value) VALUES ('k', 'x', now(), 1)")
        self.assertNotIn("run by postgres", "".join(self.admin.notices))
        self.assertIn("run by analyst", "".join(self.sql.notices))
