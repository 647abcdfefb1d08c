"""A monitor keeps its promises on random specs and logs."""
from support.live_run import Run
from oracle.checks import OracleTest
from support.random_specs import EVERYTHING, OPTIONS, PLAIN, random_case


class LivePromises(OracleTest):
    def check(self, count, features):
        self.sql("ROLLBACK")
        self.assertOftenFruitful([Run(self, random_case(seed, features), features).deliver(features)
                                  for seed in self.seeds(count)], 0.2)

    def test_relations(self):
        self.check(30, PLAIN.but(keys=0.5))

    def test_options(self):
        self.check(60, OPTIONS.but(keys=0.5, local=True))

    def test_everything(self):
        self.check(60, EVERYTHING.but(unit=2, keys=0.5))

    def test_long_logs(self):
        self.check(6, OPTIONS.but(local=True, grid=150, rows=(20, 40), ongoing=0.005))
