"""What `maintain` costs with default settings, for sensors that write now and each in a transaction of its own."""
import json
import re
import time

from bench import live, measure
from bench.measure import ratio
from support import harness

SIGNALS = {f"s{n}": {"filter": f"sensor = {n}", "value": "value"} for n in (1, 2, 3)}
SPECS = {
    "a threshold": {"high": {"holds": "value > 1.4"}},
    "a dead sensor": {"s": {"value": "value", "max_silence": "15 min"}, "silent": "s IS NULL"},
    "three sensors": {**SIGNALS, "high": {"formula": "s1 > 1 AND s2 > 1 AND s3 > 0.5",
                                          "measures": {"peak": "max(s1)"}}},
}
# Each of 20 rooms gets three rows a second. Sensor 3 is :lag seconds behind sensor 1, and sensor 2 half of that.
INSERT = r"""
\set step :step + 1
\set room :step % 20
\set sensor 1 + :step / 20 % 3
\set second :step / 20 / 3.0 - (:sensor - 1) * :lag / 2.0
INSERT INTO written VALUES (:room, :sensor, to_timestamp(:epoch::int + :second::float8),
                            0.5 + sin(:second::float8 / (5.0 + :sensor::int * 1.7) + :room::int));
"""
DATABASE = "present"


def seconds_for_a_row(sql, count, processes, lag):
    live.new_table(sql, "written", [])
    sql("CREATE INDEX ON written (room, at)")
    if processes:
        sql("SELECT predrel.define('written', %s), predrel.maintain('written')",
            json.dumps({"source": "written", "stamp": "at", "key": "room", "processes": processes}))
    script = harness.SCRATCH / "insert.sql"
    script.write_text(INSERT)
    output = harness.run("pgbench", "-n", "-Mprepared", f"-t{count}", "-Dstep=0", f"-Dlag={lag}",
                         f"-Depoch={round(time.time()) - 3600}", "-f", script, DATABASE)
    assert not sql("SELECT spec FROM predrel.status WHERE stale OR repairs > 0")
    return 1 / float(re.search(r"tps = ([\d.]+)", output)[1])


def main():
    sql = measure.new_database(DATABASE)
    row = measure.table("Single-row INSERTs of one writer, as multiples of the time without a monitor",
                        "spec", "commits flushed", "in order", "target", "2 s out of order, to that", "target")
    for fsync, count in ("on", 1500), ("off", 15000):
        live.set_fsync(sql, fsync)
        for name, processes in SPECS.items():
            cases = [(None, 0), (processes, 0)] + [(processes, 2)] * (name == "three sensors")
            bare, in_order, *mixed = measure.typical([[seconds_for_a_row(sql, count, *case) for case in cases]
                                                      for _ in range(3)])
            row(name, "yes" if fsync == "on" else "no", ratio(in_order, bare), "1.8",
                *([ratio(mixed[0], in_order), "1.5"] if mixed else ["-", "-"]))
