"""The list of alarms and a pager for all specs, before and after the monitors have many finished episodes."""
import json

from bench import measure
from bench.measure import ms, race, ratio

MONITORS, EPISODES, OPEN = 1000, 1000000, 20


def raise_alarms(sql, turn):
    sql(f"INSERT INTO log SELECT 'tag' || n, now() - interval '1 h' + interval '{turn} s', {90 * (turn % 2)} "
        f"FROM generate_series(1, {OPEN}) n")


def time_calls(sql, first_turn):
    """Each round raises or clears some alarms, which are acknowledged before they clear."""
    takes, lists = [], []
    for turn in range(first_turn, first_turn + 20):
        raise_alarms(sql, turn)
        takes.append(measure.timed(lambda: sql("TABLE taken"))[0])
        if turn % 2:
            (seconds, rows), = race(lambda: sql("SELECT * FROM predrel.alarms"), repeats=1)
            assert len(rows) == OPEN
            lists.append(seconds)
            sql("SELECT predrel.acknowledge(spec, solution_id) FROM predrel.alarms; TABLE taken")
    (idle, _), = race(lambda: sql("TABLE taken"))
    return sorted(lists)[len(lists) // 2], sorted(takes)[len(takes) // 2], idle


def add_finished_episodes(sql):
    """They are written as their monitors would have left them, once they were taken and acknowledged."""
    for number in range(1, MONITORS + 1):
        sql(f"INSERT INTO predrel_live.rule{number} (start, finish) "
            f"SELECT now(), now() FROM generate_series(1, {EPISODES // MONITORS})")
        sql("INSERT INTO predrel._change (monitor, change_id, kind, changed_at, solution_id, is_taken) "
            f"SELECT m.id, nextval('predrel._change_id_seq'), kind, now(), solution_id, true FROM predrel._monitor m, "
            f"predrel_live.rule{number}, unnest('{{raised, cleared}}'::text[]) kind "
            f"WHERE spec = 'rule{number}' AND slots IS NULL")
    sql("VACUUM ANALYZE")


def main():
    sql = measure.new_database("on_call")
    sql("CREATE TABLE log (tag text, at timestamptz, value float8); CREATE INDEX ON log (tag, at); "
        "CREATE VIEW taken AS SELECT * FROM predrel.take_all_changes()")
    row = measure.table(f"{OPEN} alarms that are open or have changed", "monitors", "finished episodes", "`alarms`",
                        "`take_all_changes`", "with nothing to take", "`alarms`, to the first row")
    first = None
    for turn, (monitors, episodes) in enumerate([(OPEN, 0), (MONITORS, 0), (MONITORS, EPISODES)]):
        for number in range(sql.value("SELECT count(*) FROM predrel.spec") + 1, monitors + 1):
            sql("SELECT predrel.define(%s, %s), predrel.maintain(%s, changes => true)", f"rule{number}", json.dumps(
                {"source": "log", "stamp": "at", "processes": {"hot": {"filter": f"tag = 'tag{number}'",
                                                                       "holds": "value > 50"}}}), f"rule{number}")
        if episodes:
            add_finished_episodes(sql)
        times = time_calls(sql, 100 * turn + 1)
        first = first or times[0]
        row(monitors, episodes, *map(ms, times), ratio(times[0], first))
