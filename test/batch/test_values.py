"""intervalts and allen against brute force over true times, and their text and binary forms."""
import io
import itertools
import random
import struct

from support.harness import ROUNDS, DatabaseTest

OPERATORS = {"precedes": "<<<", "preceded_by": ">>>", "meets": "<|<", "met_by": ">|>", "overlaps": "<&<",
             "overlapped_by": ">&>", "starts": "|<@", "started_by": "|@>", "during": "<<@", "contains": "@>>",
             "finishes": "<@|", "finished_by": "@>|", "equals": "|=|"}
RELATIONS = list(OPERATORS)
SET_OPERATORS = {"&&": set(RELATIONS[4:]), "<<": {"precedes", "meets"}, ">>": {"preceded_by", "met_by"},
                 "@>": {"contains", "started_by", "finished_by", "equals"},
                 "<@": {"during", "starts", "finishes", "equals"}}
GRID = 5
EPSILON = 0.5
PAST, FUTURE = -2**63, 2**63 - 1
FIRST_TIME, LAST_TIME = -211813488000000000, 9223371331199999999


def relation(a, b):
    """Of two exact (start, end), by the definitions. An instant ends just after its start."""
    (a_start, a_end), (b_start, b_end) = a, b
    holds = {"precedes": a_end < b_start, "meets": a_end == b_start, "overlaps": a_start < b_start < a_end < b_end,
             "starts": a_start == b_start and a_end < b_end, "during": b_start < a_start and a_end < b_end,
             "finishes": b_start < a_start and a_end == b_end, "equals": a == b}
    found = [name for name, value in holds.items() if value]
    return found[0] if found else RELATIONS[RELATIONS.index(relation(b, a)) + 1]


def spell(relations):
    return "|".join(name for name in RELATIONS if name in relations) or "none"


def grid_values():
    """Every value on a grid of microseconds, as its literal and its possible true times."""
    bounds = [(f"2024-03-01 00:00:00.{low:06}Z .. 2024-03-01 00:00:00.{high:06}Z", range(low, high + 1))
              for low in range(GRID) for high in range(low, GRID)]
    open_ends = [(f"2024-03-01 00:00:00.{low:06}Z .. infinity", range(low, GRID + 2)) for low in range(GRID)]
    values = {text: [(time, time + EPSILON) for time in times] for text, times in bounds}
    for (start, starts), (end, ends) in itertools.product(bounds, bounds + open_ends):
        if periods := [(s, e) for s in starts for e in ends if s < e]:
            values[f"[{start}, {end})"] = periods
    return values


class Relations(DatabaseTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.values = grid_values()
        generator = random.Random(1)
        cls.cases = [(*generator.choices(list(cls.values), k=2), generator.sample(RELATIONS, generator.randrange(14)))
                     for _ in range(3000 * ROUNDS)]
        cls.sql("CREATE TABLE pair AS SELECT a::intervalts, b::intervalts, r::allen, n "
                "FROM unnest(%s, %s, %s) WITH ORDINALITY u(a, b, r, n)",
                *map(list, zip(*[(a, b, spell(wanted)) for a, b, wanted in cls.cases])))
        cls.possible = [{relation(x, y) for x in cls.values[a] for y in cls.values[b]} for a, b, _ in cls.cases]

    def check(self, expression, expected):
        rows = self.sql(f"SELECT {expression} FROM pair ORDER BY n")
        for case, possible, (found,) in zip(self.cases, self.possible, rows):
            self.assertEqual(found, expected(possible, set(case[2])), (expression, case))

    def test_relate_gives_every_possible_relation(self):
        self.check("predrel.relate(a, b)", lambda possible, _: spell(possible))
        self.check("predrel.converse(predrel.relate(b, a))", lambda possible, _: spell(possible))

    def test_functions_and_operators_mean_certainly(self):
        for name, symbol in OPERATORS.items():
            self.check(f"ARRAY[predrel.{name}(a, b), a {symbol} b]", lambda possible, _: [possible == {name}] * 2)
        for symbol, relations in SET_OPERATORS.items():
            self.check(f"a {symbol} b", lambda possible, _: possible <= relations)

    def test_judgements(self):
        self.check("predrel.certainly(a, r, b)", lambda possible, wanted: possible <= wanted)
        self.check("predrel.possibly(a, r, b)", lambda possible, wanted: bool(possible & wanted))
        self.check("predrel.judge(a, r, b)",
                   lambda possible, wanted: "yes" if possible <= wanted else "maybe" if possible & wanted else "no")

    def test_set_algebra(self):
        self.check("predrel.relate(a, b) | r", lambda possible, wanted: spell(possible | wanted))
        self.check("predrel.relate(a, b) & ~ r", lambda possible, wanted: spell(possible - wanted))
        self.check("ARRAY[predrel.relate(a, b) <@ r, predrel.relate(a, b) @> r, predrel.relate(a, b) && r]",
                   lambda possible, wanted: [possible <= wanted, possible >= wanted, bool(possible & wanted)])

    def test_composition_holds_for_periods_and_instants(self):
        exact = [(start, end if end > start else start + EPSILON) for start in range(6) for end in range(start, 6)]
        table = {}
        for a, b, c in itertools.product(exact, repeat=3):
            table.setdefault((relation(a, b), relation(b, c)), set()).add(relation(a, c))
        rows = self.sql("SELECT a, b, predrel.compose(a::allen, b::allen) FROM unnest(%s) a, unnest(%s) b",
                        RELATIONS, RELATIONS)
        self.assertEqual({(a, b): found for a, b, found in rows}, {pair: spell(table[pair]) for pair in table})

    def test_values_are_equal_if_their_true_times_are(self):
        """Sorting, hashing and both kinds of index agree on it."""
        self.sql("CREATE TABLE value AS SELECT unnest(%s)::intervalts AS t", list(self.values))
        kinds = {frozenset(times) for times in self.values.values()}
        for setting in ("enable_sort", "enable_hashagg"):
            found = self.connect().value(f"SET {setting} = off; SELECT count(*) FROM (SELECT DISTINCT t FROM value) d")
            self.assertEqual(found, len(kinds))
        pairs = sum(a == b for a in self.values.values() for b in self.values.values())
        for method in ("btree", "hash"):
            session = self.connect()
            session(f"BEGIN; CREATE INDEX ON value USING {method} (t)")
            session("SET enable_seqscan = off; SET enable_hashjoin = off")
            self.assertEqual(session.value("SELECT count(*) FROM value a JOIN value b USING (t)"), pairs)
            session("ROLLBACK")
        self.assertTrue(self.sql.value("""
            SELECT bool_and(before <= t AND (before < t) = (before <> t) AND t >= before AND NOT before > t)
            FROM (SELECT lag(t) OVER (ORDER BY t) AS before, t FROM value) s"""))


class Forms(DatabaseTest):
    def receive(self, table, payloads):
        fields = b"".join(struct.pack("!hi", 1, len(payload)) + payload for payload in payloads)
        stream = io.BytesIO(b"PGCOPY\n\xff\r\n\0" + bytes(8) + fields + b"\xff\xff")
        self.sql.cursor.copy_expert(f"COPY {table} FROM STDIN (FORMAT binary)", stream)

    def test_binary_and_text_read_back_equal(self):
        generator = random.Random(2)
        payloads = []
        for _ in range(200 * ROUNDS):
            times = {PAST, FUTURE, FIRST_TIME, LAST_TIME, -1, 0, generator.randrange(FIRST_TIME, 0),
                     generator.randrange(LAST_TIME), generator.randrange(-2**52, 2**52)}
            a, b, c, d = sorted(generator.sample(sorted(times), 4))
            bounds = generator.choice([(a, a, a, a), (a, d, a, d), (a, a, d, d), (a, b, c, d), (a, c, b, d)])
            payloads.append(struct.pack("!4q", *bounds))
        self.sql("CREATE TABLE sent (t intervalts)")
        self.receive("sent", payloads)
        self.assertEqual([bytes(row[0]) for row in self.sql("SELECT predrel._intervalts_send(t) FROM sent")], payloads)

        session = self.connect()
        zones = ("UTC", "America/St_Johns", "Europe/Amsterdam", "Pacific/Kiritimati")
        for style, order, zone in itertools.product(("ISO", "SQL", "Postgres", "German"), ("DMY", "MDY", "YMD"), zones):
            session(f"SET datestyle = '{style}, {order}'; SET timezone = '{zone}'")
            self.assertEqual(session("SELECT t::text FROM sent WHERE t::text::intervalts <> t"), [])

    def test_bad_binary_intervalts(self):
        self.sql("CREATE TABLE refused (t intervalts)")
        for bounds in ((1, 0, 1, 0), (5, 5, 1, 1), (0, 1, 0, 2), (0, 5, 3, 4), (0, 0, 2, 1),
                       (FIRST_TIME - 1, 0, 1, 1), (0, 0, 1, LAST_TIME + 1)):
            with self.subTest(bounds), self.assertFails("22P03", "invalid binary intervalts"):
                self.receive("refused", [struct.pack("!4q", *bounds)])
        with self.assertFails("08P01"):
            self.receive("refused", [bytes(31)])
        with self.assertFails("22P03"):
            self.receive("refused", [bytes(33)])

    def test_every_set_of_relations_in_both_forms(self):
        self.sql("CREATE TABLE sets (r allen)")
        self.receive("sets", [struct.pack("!H", bits) for bits in range(8192)])
        expected = [(spell([name for bit, name in enumerate(RELATIONS) if bits >> bit & 1]), f"{bits:04x}")
                    for bits in range(8192)]
        self.assertEqual(self.sql("SELECT r, encode(predrel._allen_send(r::text::allen), 'hex') FROM sets"), expected)
        with self.assertFails("22P03", "0x2000"):
            self.receive("sets", [b"\x20\x00"])

    def test_bad_literals_are_soft_errors(self):
        if self.sql.connection.server_version < 160000:
            self.skipTest("soft errors came with PostgreSQL 16")
        for literal, kind in (("[2024-03-01, soon)", "intervalts"), ("[2024-03-02, 2024-03-01)", "intervalts"),
                              ("[a, b, c)", "intervalts"), ("overlap", "allen")):
            self.assertFalse(self.sql.value("SELECT pg_input_is_valid(%s, %s)", literal, kind))
