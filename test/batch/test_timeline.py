"""predrel.timeline as SVG, and its axis. sql/timeline.sql shows the text."""
import re
from xml.etree import ElementTree

from support.harness import DatabaseTest

SVG = "{http://www.w3.org/2000/svg}"


class Timeline(DatabaseTest):
    def setUp(self):
        self.sql("""
            BEGIN;
            CREATE TABLE event (process text, key text, stamp intervalts);
            INSERT INTO predrel.spec(name) VALUES ('drawn');
            INSERT INTO predrel.process(spec, name, source, stamp, key, filter)
            SELECT 'drawn', name, 'event', 'stamp', 'key', format('process = %L', name)
            FROM unnest('{a,b}'::text[]) name;
            INSERT INTO predrel.relation(spec, a, relations, b) VALUES ('drawn', 'a', 'intersects', 'b')""")
        self.addCleanup(self.sql, "ROLLBACK")

    def add(self, process, stamp, key="k"):
        self.sql("INSERT INTO event VALUES (%s, %s, %s)", process, key, stamp)

    def draw(self, since=None, until=None, form="svg"):
        return self.sql.value("SELECT predrel.timeline(name, %s, %s, format => %s) FROM predrel.spec",
                              since, until, form)

    def texts(self, picture):
        return ["".join(text.itertext()) for text in ElementTree.fromstring(picture).iter(SVG + "text")]

    def ticks(self, since, until):
        return re.findall(r"'([^']*?)(?= *(?:'|$))", self.draw(since, until, "text").split("\n")[-3])

    def test_known_uncertain_and_ongoing_parts_differ(self):
        self.add("a", "[2024-03-01 01:00 .. 2024-03-01 02:00, 2024-03-01 05:00 .. infinity)")
        root = ElementTree.fromstring(self.draw("2024-03-01", "2024-03-01 08:00"))
        bars = [(bar.get("fill"), int(bar.get("width"))) for bar in root.findall(SVG + "rect[@height='16']")]
        self.assertEqual(bars, [("url(#uncertain)", 100), ("#7f9dbd", 300), ("url(#ongoing)", 300)])

    def test_names_and_keys_are_escaped(self):
        name, key = "<a> & \"b\" 'é'", "]]></text>\x01\n厨\U0001F525\uFFFF"
        self.add("a", "2024-03-01", key)
        self.sql("UPDATE predrel.process SET name = %s WHERE name = 'a'; UPDATE predrel.spec SET name = '<!--'", name)
        texts = self.texts(self.draw())
        self.assertTrue(texts[0].startswith("<!-- 2024"), texts[0])
        self.assertIn(name, texts)
        self.assertIn("]]></text>  厨\U0001F525\uFFFD", texts)

    def test_size_does_not_grow_with_the_log(self):
        self.sql("""INSERT INTO event
                    SELECT process, 'k', intervalts(to_timestamp(n * 60), to_timestamp(n * 60 + n % 50))
                    FROM generate_series(1, 50000) n, unnest('{a,b}'::text[]) process""")
        picture = self.draw()
        self.assertEqual(self.texts(picture).count("50000"), 3)
        self.assertLess(len(picture), 200_000)
        self.assertLess(max(map(len, self.draw(form="text").split("\n"))), 100)

    def test_many_keys_are_cut_short(self):
        for key in range(20):
            self.add("a", "2024-03-01", str(key))
        texts = self.texts(self.draw())
        self.assertEqual(texts.count("solutions"), 8)
        self.assertIn("8 of 20 keys are shown", texts[-1])

    def test_nothing_to_draw(self):
        self.assertEqual(self.texts(self.draw())[1:], ["There are no intervals to draw. See predrel.explain."])

    def test_ticks_are_round_local_times(self):
        self.add("a", "2024-03-01")
        self.sql("SET LOCAL timezone = 'Europe/Berlin'")
        self.assertEqual(self.ticks("2024-10-24", "2024-11-01"),
                         ["2024-10-24", "2024-10-26", "2024-10-28", "2024-10-30"])
        self.assertEqual(self.ticks("2024-10-27 01:30+02", "2024-10-27 04:30+01"), ["02:00", "02:00", "03:00", "04:00"])
        self.assertEqual(self.ticks("2023-12-20", "2024-08-20"), ["2024-01", "2024-03", "2024-05", "2024-07"])
        self.assertEqual(self.ticks("1999-06-01", "2019-06-01"), ["2000", "2005", "2010", "2015"])

    def test_the_ends_of_time(self):
        first, last = "4714-11-24 00:00Z BC", "294276-12-31 23:59:59.999999Z"
        for stamp in (first, last, f"[{first}, {last})", "[-infinity, infinity)"):
            self.add("a", stamp)
            for since, until in ((None, None), (last, None), (None, first), ("294276-10-25", last)):
                with self.subTest(stamp=stamp, since=since, until=until):
                    self.assertIn("solutions", self.texts(self.draw(since, until)))
