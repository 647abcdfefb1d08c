"""One parallel worker beside the leader, against what a second core gives two sessions."""
import concurrent.futures

from bench import measure, other_forms, values
from bench.growth import LITTLE
from bench.measure import detect, ms, race, ratio

QUERIES = {"readings": detect("readings"), "measures": values.EPISODES["measures"],
           "`match`, long": other_forms.QUERIES["`match`, long"][1], "chain, without keys": detect("chain")}


def main():
    sessions = [values.prepare(10), measure.connect(measure.workload(10))]
    row = measure.table("With one parallel worker: 10 million rows, with work_mem at 4 MB",
                        "query", "alone", "speed-up", "two sessions at once")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for name, query in QUERIES.items():
            def run(sql, workers=0):
                return sql.value(f"{LITTLE} SET max_parallel_workers_per_gather = {workers}; {query}")
            (alone, count), (together, same), (both, _) = race(
                lambda: run(sessions[0]), lambda: run(sessions[0], 1), lambda: list(pool.map(run, sessions)), repeats=7)
            assert count == same, name
            row(name, ms(alone), ratio(alone, together), ratio(2 * alone, both))
