"""predrel.define and predrel.definition."""
from values.plant import PlantTest, definition, event, reading, signal

HOT = {"x": signal("x"), "hot": "x > 5"}
VERSIONS = " UNION ALL ".join(f"SELECT xmin::text, ctid::text FROM predrel._{part}"
                              for part in ("spec", "process", "relation"))
RICH = definition({
    "x": signal("x", max_silence="1 day 2 s", ordinal=9),
    "a": reading("a", id="id", ordinal=3, merge_gap="0.000001 s", measures={"Peak": "max(x)", "n": "count(x)"},
                 keep_if="n > 0", cooldown="1 min", shift_start="-5 s"),
    "Odd \"one\"": {"formula": "x > 1", "split_by": "period('1 day')", "ordinal": 5},
    "ack": event("ack", optional=True, key=None),
    "stop": event("stop", absent=True),
}, mode="each", within="1 hour", time_zone="America/Chicago", relations=[
    {"a": "a", "relations": "precedes", "b": "ack", "pick": "first", "max_gap": "1 h", "condition": 'a."Peak" > 2'},
    {"a": "a", "b": "Odd \"one\"", "relations": "overlaps"},
    {"a": "a", "b": "stop", "relations": "contains"}])


class Define(PlantTest):
    def stored(self, name="s"):
        return self.sql.value("SELECT predrel.definition(%s)", name)

    def names(self):
        return self.sql.value("SELECT array_agg(name ORDER BY ordinal) FROM predrel.process")

    def test_defaults_reach_processes_without_a_formula(self):
        self.assertTrue(self.define({**HOT, "y": signal("y", key=None, id=None, stamp="at + '1 s'"), "u": "y > x"},
                                    id="id"))
        self.assertEqual(self.sql("SELECT name, source::text, stamp, key, id, formula FROM predrel.process ORDER BY 1"),
                         [("hot", None, None, None, None, "x > 5"), ("u", None, None, None, None, "y > x"),
                          ("x", "log", "at", "unit", "id", None), ("y", "log", "at + '1 s'", None, None, None)])

    def test_processes_go_by_ordinal_or_else_by_name(self):
        self.define({"bb": event("b"), "c": event("c"), "aaa": event("a")})
        self.assertEqual(self.names(), ["aaa", "bb", "c"])
        self.assertTrue(self.define({"bb": event("b", ordinal=2), "c": event("c", ordinal=1),
                                     "aaa": event("a", ordinal=3)}))
        self.assertEqual(self.names(), ["c", "bb", "aaa"])

    def test_relations_are_replaced(self):
        self.write("a 1; b 2 30")
        for gap, spans in ("5 s", [(1, 2)]), ("50 s", [(1, 2), (1, 30)]):
            self.assertTrue(self.define({"a": event("a"), "b": event("b")},
                                        relations=[{"a": "a", "relations": "precedes", "b": "b", "max_gap": gap}]))
            self.assertEqual(self.spans(), spans)

    def test_round_trip_under_other_settings(self):
        self.store(RICH)
        stored, names = self.stored(), self.names()
        for style in "sql_standard", "iso_8601", "postgres_verbose":
            other = self.connect()
            other(f"SET IntervalStyle = {style}; SET search_path = ''; SET DateStyle = 'German'; SET TimeZone = 'EET'")
            self.assertEqual(other.value("SELECT predrel.definition('s')"), stored)
            self.assertFalse(self.store(stored, sql=other))
            other("DELETE FROM predrel.spec")
            self.assertTrue(self.store(stored, sql=other))
            self.assertEqual((self.stored(), self.names()), (stored, names))

    def test_round_trip_of_an_interval_with_mixed_signs(self):
        self.define({"a": reading("a", shift_start="-1 day +2 hours")})
        stored = self.stored()
        self.sql("SET IntervalStyle = sql_standard")
        self.assertFalse(self.store(stored))

    def test_no_change_writes_nothing(self):
        self.store(RICH)
        before = self.admin(VERSIONS)
        self.assertEqual(self.sql("SELECT predrel.define('s', predrel.definition('s')), "
                                  "pg_current_xact_id_if_assigned()"), [(False, None)])
        self.assertFalse(self.store(RICH))
        self.assertFalse(self.store({**RICH, "relations": RICH["relations"][::-1], "within": "60 min"}))
        self.assertEqual(self.admin(VERSIONS), before)

    def test_omitted_settings_are_kept_and_other_columns_are_reset(self):
        self.define(HOT, "hot", time_zone="Asia/Tokyo", date_style="ISO, DMY", search_path="public, pg_catalog",
                    mode="first", within="1 h")
        self.assertTrue(self.store(definition(HOT), sql=self.admin))
        self.assertEqual(self.sql("SELECT owner::text, time_zone, date_style, search_path, pattern, mode, within "
                                  "FROM predrel.spec"),
                         [("analyst", "Asia/Tokyo", "ISO, DMY", "public, pg_catalog", None, "all", None)])

    def test_a_source_is_found_as_the_caller_would(self):
        self.sql('CREATE SCHEMA "My plant"; CREATE TABLE "My plant"."The.Log" (LIKE log)')
        self.addCleanup(self.sql, 'DROP SCHEMA "My plant" CASCADE')
        with self.assertFails("42P01", "The.Log"):
            self.define(HOT, source='"The.Log"')
        self.assertTrue(self.define(HOT, source='"My plant"."The.Log"'))
        self.sql('SET search_path = "My plant", public')
        self.assertFalse(self.define(HOT, source='"The.Log"'))
        self.assertEqual(self.stored()["processes"]["x"]["source"], '"My plant"."The.Log"')

    def test_the_spec_of_another_owner(self):
        self.store(definition(HOT), sql=self.admin)
        before = self.admin(VERSIONS)
        with self.assertFails("42501"):
            self.define({**HOT, "hot": "x > 6"})
        with self.assertFails("42501"):
            self.store(definition(HOT, owner="postgres"), "gift")
        self.assertEqual(self.admin(VERSIONS), before)

    def test_an_invalid_definition_leaves_the_spec_whole(self):
        self.store(RICH)
        before = self.admin(VERSIONS)
        with self.assertFails("42704", "nothing"):
            self.define({**HOT, "hot": "nothing > 5"})
        with self.assertFails("42601"):
            self.define(HOT, "hot overlaps")
        self.assertEqual(self.admin(VERSIONS), before)

    def test_unknown_fields_get_a_suggestion(self):
        for whole, near in ((definition(HOT, patern="hot"), "pattern"),
                            (definition({"a": reading("a", min_durtion="1 s")}), "min_duration"),
                            (definition(HOT, relations=[{"a": "x", "b": "hot", "conditon": "true"}]), "condition")):
            with self.subTest(near), self.assertFails("22023", f'Did you mean "{near}"'):
                self.store(whole)

    def test_wrong_shapes(self):
        for whole in ([], "x", {}, definition([]), definition({"a": 1}), definition({"a": None}),
                      definition({"a": {}}, stamp=None), definition(HOT, relations={}), definition(HOT, relations=[1]),
                      definition({"a": reading("a", measures=["max(x)"])})):
            with self.subTest(whole), self.assertFails("22023"):
                self.store(whole)
        with self.assertFails("22004"):
            self.sql("SELECT predrel.define('s', NULL)")
        with self.assertFails("42704", "missing"):
            self.stored("missing")
