"""What the rows of one stream say, before any step but `releases` and `max_silence`."""
from oracle.model import id_order
from oracle.values.formula import evaluate, is_nan, sort_key
from oracle.values.model import LIMIT
from oracle.values.moments import EPSILON, MICROSECOND, SECOND, Interval


def is_unknown(process, row):
    """A reading whose `holds` or `releases` uses a NaN."""
    return process.readings and bool(process.compares or process.releases) and is_nan(row.value)


def usable_rows(spec, process, rows, as_of):
    """Of all keys, with times as moments. A signal's value is in `value`, and an unread column is as if not there."""
    for row in rows:
        if row.process != process.name or row.stamp is None or (as_of is not None and row.stamp > as_of):
            continue
        if process.compares:
            row = row._replace(holds=None if row.value is None else row.value > LIMIT)
        if is_unknown(process, row):
            row = row._replace(holds=False)
        if (process.keyed and row.key is None) or (process.readings and row.holds is None):
            continue
        if process.value and getattr(row, process.value) is None:
            continue
        yield row._replace(stamp=row.stamp * SECOND, id=row.id if spec.ids else None,
                           finish=row.finish * SECOND if process.finish and row.finish is not None else None,
                           value=getattr(row, process.value or "value"))


def is_silent(process, row, moment):
    return process.max_silence is not None and moment >= row.stamp + process.max_silence * SECOND


def value_in_force(process, rows, moment):
    row = max((row for row in rows if row.stamp <= moment), default=None,
              key=lambda row: (row.stamp, id_order(row.id), sort_key(row.value)))
    if row is None or is_nan(row.value) or is_silent(process, row, moment):
        return None
    if process.discrete:
        return row.value if moment == row.stamp else None
    return None if row.finish is not None and moment >= row.finish else row.value


def releases(process, row):
    if process.releases is None:
        return not row.holds
    return bool(evaluate(process.releases, lambda field: getattr(row, field.name)))


def latest_reading(process, rows, moment):
    """None where nothing is known."""
    row = max((row for row in rows if row.stamp <= moment), default=None, key=lambda row: (
        row.stamp, id_order(row.id), not is_unknown(process, row), row.holds, not releases(process, row)))
    return None if row is None or is_silent(process, row, moment) or is_unknown(process, row) else row


def intervals_of_readings(process, rows, moments, known_until):
    found, opening = [], None
    for moment in moments:
        row = latest_reading(process, rows, moment)
        fresh = row is not None and row.stamp == moment
        if opening and (row is None or (fresh and releases(process, row))):
            found.append(Interval(opening.stamp, moment, id=opening.id))
            opening = None
        elif not opening and fresh and row.holds:
            opening = row
    return found + ([Interval(opening.stamp, known_until, ongoing=True, id=opening.id)] if opening else [])


def interval_of_row(process, row, as_of):
    """`as_of` is a moment here."""
    interval = Interval(row.stamp, row.stamp + EPSILON, id=row.id, value=row.value if process.value else None)
    if not process.finish or row.finish == row.stamp:
        return interval
    if row.finish is None:
        return interval.but(end=(row.stamp if as_of is None else as_of) + MICROSECOND, ongoing=True)
    return interval.but(end=row.finish)
