"""A rule sleeps for a key while the readings stay in a band, and users can't tell."""
import collections

from support import harness
from support.plant_run import PlantRun


class RandomPlants(harness.DatabaseTest):
    def test_each_live_table_is_its_query_after_every_commit(self):
        self.admin(f"GRANT SET ON PARAMETER predrel.test_clock TO {harness.USER}")
        sessions = [self.sql, self.connect()]
        totals = sum((PlantRun(self, sessions, seed).run() for seed in harness.seeds(3)), collections.Counter())
        if harness.ROUNDS > 1:
            print(self.id(), dict(totals), flush=True)
        self.assertGreater(totals["sleepers"], 5 * totals["commits"])
        self.assertGreater(totals["episodes"], totals["comparisons"] / 4)
