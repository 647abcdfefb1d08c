"""The model's specs and rows as the extension takes them."""
from oracle.values.model import BOUNDS, DURATIONS, LIMIT

TABLE = """CREATE TABLE log (process text, key int, stamp timestamptz, finish timestamptz, holds boolean,
                             value float8, label text, id bigint)"""
# Takes a model.Row as its parameters.
INSERT = "INSERT INTO log VALUES (%s, %s, to_timestamp(%s), to_timestamp(%s), %s, %s, %s, %s)"


def durations(holder, names):
    return {name: f"{getattr(holder, name)} s" for name in names if getattr(holder, name) is not None}


def given(**columns):
    return {name: value for name, value in columns.items() if value}


def sql(tree):
    return tree and tree.sql()


def clause_text(spec, clause):
    def side(name):
        return name + "?" * spec.process(name).optional
    words = ["no" * spec.process(clause.a).absent, side(clause.a), "|".join(clause.relations), clause.pick,
             side(clause.b)]
    bounds = durations(clause, BOUNDS)
    for measure in "gap", "overlap", "lag":
        least, most = bounds.get(f"min_{measure}"), bounds.get(f"max_{measure}")
        if least and most:
            words.append(f"{measure} between '{least}' and '{most}'")
        elif least or most:
            words.append(f"{measure} >= '{least}'" if least else f"{measure} <= '{most}'")
    if "tolerance" in bounds:
        words.append(f"tolerance '{bounds['tolerance']}'")
    if clause.condition:
        words.append(f"where ({clause.condition.sql()})")
    return " ".join(filter(None, words))


def relation_row(clause):
    return {"a": clause.a, "relations": "|".join(clause.relations), "b": clause.b, **durations(clause, BOUNDS),
            **given(pick=clause.pick, condition=sql(clause.condition))}


def process_row(spec, process):
    row = {"formula": process.formula.sql()} if process.formula else given(
        filter=f"process = '{process.name}'", value=process.value,
        holds=process.readings and (f"value > {LIMIT}" if process.compares else "holds"),
        interpolation=process.discrete and "none",
        finish=process.finish and "finish", key=process.keyed and "key")
    measures = {name: tree.sql() for name, tree in (process.measures or {}).items()}
    return {**row, **durations(process, DURATIONS), **given(
        releases=sql(process.releases), min_count=process.min_count, split_by=sql(process.split_by), measures=measures,
        keep_if=sql(process.keep_if), absent=process.absent, optional=process.optional and spec.as_rows)}


def of(spec, table="log"):
    """The definition for predrel.define, ready for json.dumps."""
    definition = {"source": table, "stamp": "stamp", "time_zone": "UTC", **given(id=spec.ids and "id"),
                  **durations(spec, ["within"]),
                  "processes": {process.name: process_row(spec, process) for process in spec.processes}}
    if spec.clauses and spec.as_rows:
        return {**definition, "relations": [relation_row(clause) for clause in spec.clauses]}
    return {**definition, "pattern": " and ".join(clause_text(spec, clause) for clause in spec.clauses) or spec.alone}
