"""Prints each part of the benchmark as a Markdown table. Every ratio compares times from this run."""
import importlib
import sys

from bench import measure

PARTS = ["reference", "values", "functions", "fleets", "schemas", "interfaces", "growth", "workers", "shapes",
         "windows", "indexes", "joins", "live", "present", "plant", "on_call", "repairs", "shards"]

unknown = set(sys.argv[1:]) - set(PARTS)
if unknown:
    sys.exit(f"There is no part {unknown.pop()}. The parts are: {' '.join(PARTS)}")
print(measure.describe_machine())
for part in sys.argv[1:] or PARTS:
    importlib.import_module(f"bench.{part}").main()
