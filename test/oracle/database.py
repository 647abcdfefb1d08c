"""Puts the model's specs and rows into a database, and reads solutions back. The session must be in UTC."""
import io
import json

from oracle.model import BOUNDS, DURATION_OPTIONS, Solution
from oracle.text import duration_text, parse_span, pattern_text, span_text, time_text
from oracle.times import between

COLUMNS = "process, key, at, finish, span, id, holds, releases"
SOLUTION_COLUMNS = "key, span::text, spans::text[], ids, verdict::text"


def create_log(sql, spec, table="log", suffix=""):
    """`at` and `finish` say the same as `span` wherever they can."""
    sql(f"""DROP TABLE IF EXISTS {table} CASCADE;
            CREATE TABLE {table} (process text, key {spec.key_type}, at timestamptz, finish timestamptz,
                                  span intervalts, id {spec.id_type or 'integer'}, holds boolean, releases boolean)
            {suffix}""")


def row_values(row):
    """The values for COLUMNS."""
    span = row.span
    times = (None,) * 3 if span is None else (
        time_text(span.start_lo), None if span.is_ongoing else time_text(span.end_lo), span_text(span))
    return row.process, row.key, *times, row.id, row.holds, row.releases


def insert_rows(sql, rows, table="log"):
    lines = ("\t".join("\\N" if value is None else str(value) for value in row_values(row)) + "\n" for row in rows)
    sql.cursor.copy_expert(f"COPY {table} ({COLUMNS}) FROM STDIN", io.StringIO("".join(lines)))


def fits_two_columns(rows):
    return all(row.span is None or row.span == between(row.span.start_lo, None if row.span.is_ongoing else
                                                       row.span.end_lo) for row in rows)


def time_columns(process, rows):
    """The plainest `stamp` and `finish` that give the process its rows."""
    rows = [row for row in rows if row.process == process.name and row.span]
    if not fits_two_columns(rows):
        return "span", None
    return "at", None if all(row.span.is_instant for row in rows) else "finish"


def options_of(process):
    options = {name: duration_text(getattr(process, name)) for name in DURATION_OPTIONS}
    options.update(min_count=process.min_count, sampled=process.sampled, absent=process.absent)
    return {name: value for name, value in options.items() if value}


def insert(sql, table, **values):
    sql(f"INSERT INTO {table} ({', '.join(values)}) VALUES %s", tuple(values.values()))


def store_spec(sql, spec, rows, name="random", table="log", mode="all", stamp=None):
    """Replaces the spec `name`. `rows` are all that the table will hold: they decide which columns give the time,
    unless `stamp` is an expression for it."""
    sql("DELETE FROM predrel.relation WHERE spec = %s; DELETE FROM predrel.process WHERE spec = %s;"
        "DELETE FROM predrel.spec WHERE name = %s", name, name, name)
    insert(sql, "predrel.spec", name=name, pattern=pattern_text(spec), mode=mode, within=duration_text(spec.within))
    for process in spec.processes:
        start, finish = (stamp, None) if stamp else time_columns(process, rows)
        insert(sql, "predrel.process", spec=name, name=process.name, source=table, stamp=start, finish=finish,
               filter=f"process = '{process.name}'", holds="holds" if process.readings else None,
               releases="releases" if process.releases else None, key="key" if process.keyed else None,
               id="id" if spec.id_type else None, **options_of(process))
    for clause in spec.relations:
        insert(sql, "predrel.relation", spec=name, a=clause.a, relations="|".join(clause.relations), b=clause.b,
               pick=clause.pick, **{bound: duration_text(getattr(clause, bound)) for bound in BOUNDS})


def load(sql, spec, rows, name="random", table="log"):
    create_log(sql, spec, table)
    insert_rows(sql, rows, table)
    store_spec(sql, spec, rows, name, table)


def by_key(result):
    """Rows of SOLUTION_COLUMNS, in the form that join.Answer.select gives."""
    solutions = {}
    for key, span, spans, ids, verdict in result:
        solutions.setdefault(key, []).append(
            Solution(parse_span(span), tuple(map(parse_span, spans)), tuple(ids), verdict))
    return solutions


def detect(sql, name="random", mode=None, since=None, until=None, keys=None, as_of=None, maybe=False,
           max_solutions=None):
    return by_key(sql(f"SELECT {SOLUTION_COLUMNS} FROM predrel.detect(%s, %s, %s, %s, %s::text[], %s, %s, %s)", name,
                      mode, time_text(since), time_text(until), keys, time_text(as_of), maybe, max_solutions))


def match(sql, spec, rows, table="log", mode="all", as_of=None, maybe=False, max_solutions=None):
    """For a spec without relation rows."""
    pattern = pattern_text(spec) + ("" if spec.within is None else f" within '{duration_text(spec.within)}'")
    columns = ["process", "at AS stamp, finish" if fits_two_columns(rows) else "span AS stamp"]
    columns += ["id"] * bool(spec.id_type)
    options = {process.name: options_of(process) for process in spec.processes}
    for column, option in ("holds", "readings"), ("key", "keyed"):
        if any(getattr(process, option) for process in spec.processes):
            columns.append(column)
            for process in spec.processes:
                if not getattr(process, option):
                    options[process.name][option] = False
    releasing = ", ".join(f"'{process.name}'" for process in spec.processes if process.releases)
    if releasing:
        columns.append(f"CASE WHEN process IN ({releasing}) THEN releases ELSE NOT holds END AS releases")
    return by_key(sql(f"SELECT {SOLUTION_COLUMNS} FROM predrel.match(%s, %s, %s, %s, %s, %s, %s)",
                      pattern, f"SELECT {', '.join(columns)} FROM {table}", mode, json.dumps(options),
                      time_text(as_of), maybe, max_solutions))
