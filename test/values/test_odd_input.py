"""Odd input that has a right answer, or a message that helps."""
import psycopg2

from values.plant import PlantTest, event, reading, signal

X = {"x": signal("x")}


class OddInput(PlantTest):
    def test_times_inside_a_measure_are_in_utc(self):
        self.write("a 1")
        self.define({"a": event("a", measures={"t": "ARRAY[to_timestamp(1)]"})}, time_zone="Asia/Kolkata")
        self.assertEqual(self.slots()[0]["a"]["t"], ["1970-01-01T00:00:01+00:00"])

    def test_a_window_length_that_is_not_constant(self):
        for formula in "prev(x, x::int) > 1", "avg(x, x * interval '1 s') > 1":
            with self.subTest(formula), self.assertFails("22023", "needs a constant"):
                self.define({**X, "u": formula})

    def test_a_condition_with_dollar_quotes(self):
        self.write("x 0=1; a 1")
        self.define({**X, "a": event("a")}, "x precedes a where (x.value::text <> $$)$$)")
        self.assertEqual(len(self.slots()), 1)

    def test_a_measure_that_names_another_gets_a_hint_that_works(self):
        with self.assertRaises(psycopg2.Error) as caught:
            self.define({**X, "a": reading("a", measures={"p": "max(x)", "q": "p + 1"})})
        self.assertNotIn("max(p)", str(caught.exception))

    def test_a_view_of_a_measure_that_is_gone_fails(self):
        self.write("x 0=1; a 0")
        self.define({**X, "a": event("a", measures={"n": "max(x)"})})
        self.sql("SELECT predrel.create_view('s', 'v')")
        self.define({**X, "a": event("a", measures={"m": "max(x)"})})
        with self.assertFails("42704", 'no longer has "n"'):
            self.sql("SELECT a_n FROM v")

    def test_a_bad_duration_names_its_field(self):
        with self.assertFails("22007", "min_duration"):
            self.define({"a": reading("a", min_duration="abc")})

    def test_17_nested_calls_are_refused(self):
        with self.assertFails("54000", "16"):
            self.define({**X, "u": "prev(" * 17 + "x" + ")" * 17 + " > 0"})
