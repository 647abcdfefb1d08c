"""predrel.timeline as SVG, and its axis. sql/timeline.sql shows the text."""
import re
from xml.etree import ElementTree

from support.harness import DatabaseTest

SVG = "{http://www.w3.org/2000/svg}"
KNOWN, CHOSEN, SOLUTION = "#7f9dbd", "#e07b1a", "#b3261e"
LEGEND = ["holds", "in a solution", "solution", "uncertain", "ongoing"]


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

    def bars(self, picture):
        """The left edge, width, height and paint of each, in a plot that begins at x = 100 and is 800 wide."""
        rectangles = list(ElementTree.fromstring(picture).findall(SVG + "rect"))[1:-len(LEGEND)]
        return [(int(bar.get("x")) - 100, int(bar.get("width")), int(bar.get("height")), bar.get("fill"))
                for bar in rectangles if 1 < int(bar.get("height")) <= 16]

    def lanes(self, since=None, until=None):
        """The name, cells and count of each, as text."""
        return re.findall(r"^ *(.*) \[(.*)\] (\d+)$", self.draw(since, until, "text"), re.MULTILINE)

    def ticks(self, since, until):
        """By column, of 72."""
        axis = self.draw(since, until, "text").split("\n")[-3][len("solutions ["):]
        return {tick.start(): tick[1] for tick in re.finditer(r"'([^']*?)(?= *(?:'|$))", axis)}

    def test_known_uncertain_and_ongoing_parts_differ(self):
        self.add("a", "[2024-03-01 01:00 .. 2024-03-01 02:00, 2024-03-01 05:00 .. infinity)")
        picture = self.draw("2024-03-01", "2024-03-01 08:00")
        self.assertEqual(self.bars(picture),
                         [(100, 100, 16, "url(#uncertain)"), (200, 300, 16, KNOWN), (500, 300, 16, "url(#ongoing)")])
        self.assertEqual(self.texts(picture),
                         ["drawn 2024-03-01 00:00:00+00 to 2024-03-01 08:00:00+00",
                          *(f"0{hour}:00" for hour in range(8)), "k", "a", "1", "b", "0", "solutions", "0", *LEGEND])

    def test_a_solution_and_its_intervals_stand_out(self):
        self.add("a", "[2024-03-01 01:00, 2024-03-01 03:00)")
        self.add("a", "[2024-03-01 06:00, 2024-03-01 07:00)")
        self.add("b", "[2024-03-01 02:00, 2024-03-01 04:00)")
        self.assertEqual(self.bars(self.draw("2024-03-01", "2024-03-01 08:00")),
                         [(100, 200, 16, CHOSEN), (600, 100, 16, KNOWN), (200, 200, 16, CHOSEN),
                          (100, 300, 16, SOLUTION)])

    def test_names_and_keys_are_escaped(self):
        name, key = "<a> & \"b\" 'é'", "]]></text>\x01\n厨\U0001F525\uFFFF"
        self.add("a", "2024-03-01", key)
        self.sql("UPDATE predrel.process SET name = %s WHERE name = 'a'; UPDATE predrel.spec SET name = '<!--'", name)
        texts = self.texts(self.draw())
        self.assertEqual(texts[0], "<!-- 2024-03-01 00:00:00+00 to 2024-03-01 01:04:00+00")
        self.assertEqual(texts[8:], ["]]></text>  厨\U0001F525\uFFFD", name, "1", "b", "0", "solutions", "0", *LEGEND])

    def test_size_does_not_grow_with_the_log(self):
        self.sql("""INSERT INTO event
                    SELECT process, 'k', intervalts(to_timestamp(n * 60), to_timestamp(n * 60 + n % 50))
                    FROM generate_series(1, 50000) n, unnest('{a,b}'::text[]) process""")
        picture = self.draw()
        self.assertEqual(self.texts(picture)[7:], ["k", "a", "50000", "b", "50000", "solutions", "50000", *LEGEND])
        self.assertLess(len(picture), 200_000)
        # The log takes 767 columns, and fills about 41% of each: 3 pixels, and that share of the other 13.
        for paint, lanes in (CHOSEN, 2), (SOLUTION, 1):
            widths = [width for _, width, height, fill in self.bars(picture) if fill == paint and 7 <= height <= 9]
            self.assertAlmostEqual(sum(widths) / lanes, 767, delta=2)
        self.assertEqual(self.lanes(), [(name, symbol * 70 + "  ", "50000")
                                        for name, symbol in (("a", "+"), ("b", "+"), ("solutions", "*"))])

    def test_many_keys_are_cut_short(self):
        for key in range(20):
            self.add("a", "2024-03-01", str(key))
        texts = self.texts(self.draw())
        keys = "0 1 10 11 12 13 14 15".split()
        lanes = [text for key in keys for text in (key, "a", "1", "b", "0", "solutions", "0")]
        self.assertEqual(texts[8:],
                         [*lanes, *LEGEND, "8 of 20 keys are shown. Choose one with the argument key."])

    def test_nothing_to_draw(self):
        self.assertEqual(self.texts(self.draw()), ["drawn ", "There are no intervals to draw. See predrel.explain."])

    def test_ticks_are_round_local_times(self):
        self.add("a", "2024-03-01")
        self.sql("SET LOCAL timezone = 'Europe/Berlin'")
        self.assertEqual(self.ticks("2024-10-24", "2024-11-01"),
                         {0: "2024-10-24", 17: "2024-10-26", 36: "2024-10-28", 54: "2024-10-30"})
        self.assertEqual(self.ticks("2024-10-27 01:30+02", "2024-10-27 04:30+01"),
                         {9: "02:00", 27: "02:00", 45: "03:00", 63: "04:00"})
        self.assertEqual(self.ticks("2023-12-20", "2024-08-20"),
                         {3: "2024-01", 21: "2024-03", 39: "2024-05", 57: "2024-07"})
        self.assertEqual(self.ticks("1999-06-01", "2019-06-01"), {2: "2000", 20: "2005", 38: "2010", 56: "2015"})

    def test_the_ends_of_time(self):
        first, last = "4714-11-24 00:00Z BC", "294276-12-31 23:59:59.999999Z"
        # The axis stays short of both, so an instant there is outside every picture.
        start, end = "4714-11-26 00:00:00+00 BC", "294276-12-01 23:59:59.999999+00"
        earliest = f"{start} to 4714-11-26 00:00:00.000001+00 BC"
        for stamp, count, whole in ((first, 0, earliest), (f"[{first}, {last})", 1, f"{start} to {end}"),
                                    ("[-infinity, infinity)", 2, f"{start} to {end}")):
            self.add("a", stamp)
            for since, until, axis in ((None, None, whole), (None, first, earliest),
                                       (last, None, f"294276-12-01 23:59:59.999998+00 to {end}"),
                                       ("294276-10-25", last, f"294276-10-25 00:00:00+00 to {end}")):
                with self.subTest(stamp=stamp, since=since, until=until):
                    picture = self.draw(since, until)
                    self.assertEqual(self.texts(picture)[0], f"drawn {axis}")
                    self.assertEqual(self.texts(picture)[-12:],
                                     ["k", "a", str(count), "b", "0", "solutions", "0", *LEGEND])
                    self.assertEqual(self.bars(picture), [(0, 800, 16, KNOWN)] if count else [])
