"""The model's values as the extension reads and writes them."""
import datetime
import functools
import re

from oracle.model import MEASURES, Both, Either, Repeat, Sequence, Within
from oracle.times import INFINITY, Span, instant

EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)
INFINITIES = {"infinity": INFINITY, "-infinity": -INFINITY}


def time_text(time):
    if time is None:
        return None
    if abs(time) == INFINITY:
        return "infinity" if time > 0 else "-infinity"
    return f"{EPOCH + time * MICROSECOND}+00"


def duration_text(duration):
    return None if duration is None else f"{'-' * (duration < 0)}{abs(duration) // 10**6}.{abs(duration) % 10**6:06} s"


def span_text(span):
    def bound(lo, hi):
        return time_text(lo) if lo == hi else f"{time_text(lo)} .. {time_text(hi)}"
    start = bound(span.start_lo, span.start_hi)
    return start if span.is_instant else f"[{start}, {bound(span.end_lo, span.end_hi)})"


def parse_time(text):
    """Of a time printed in UTC."""
    if text in INFINITIES:
        return INFINITIES[text]
    seconds, fraction = re.fullmatch(r"([^.]*)\.?(\d*)\+00", text).groups()
    return (datetime.datetime.fromisoformat(seconds) - EPOCH) // MICROSECOND + int(fraction.ljust(6, "0"))


@functools.lru_cache(maxsize=1 << 16)
def parse_span(text):
    def bound(part):
        times = [parse_time(time.strip()) for time in part.split("..")]
        return times[0], times[-1]
    if text is None:
        return None
    if not text.startswith("["):
        return instant(*bound(text))
    start, end = text[1:-1].split(",")
    return Span(*bound(start), *bound(end), False)


def expression_text(expression, loosest=4):
    """With only the parentheses that precedence needs."""
    if isinstance(expression, str):
        return expression
    if isinstance(expression, Repeat):
        level, text = 0, f"{expression_text(expression.body, -1)}{{{expression.times}}}"
    elif isinstance(expression, Within):
        level, text = 4, f"{expression_text(expression.body, 3)} within '{duration_text(expression.limit)}'"
    elif isinstance(expression, Sequence) and expression.valid is not None:
        level, text = 1, (f"{expression_text(expression.left, 0)} valid '{duration_text(expression.valid)}' ; "
                          f"{expression_text(expression.right, 0)}")
    else:
        level, sign = {Sequence: (1, ";"), Both: (2, "&"), Either: (3, "|")}[type(expression)]
        text = f"{expression_text(expression.left, level)} {sign} {expression_text(expression.right, level - 1)}"
    return text if level <= loosest else f"({text})"


def clause_text(spec, clause):
    words = ["no"] if isinstance(clause.a, str) and spec.process(clause.a).absent else []
    words += [expression_text(clause.a, -1), "|".join(clause.relations), clause.pick, expression_text(clause.b, -1)]
    for measure in MEASURES:
        least, most = (duration_text(getattr(clause, f"{side}_{measure}")) for side in ("min", "max"))
        if least and most:
            words.append(f"{measure} between '{least}' and '{most}'")
        elif least or most:
            words.append(f"{measure} >= '{least}'" if least else f"{measure} <= '{most}'")
    if clause.tolerance is not None:
        words.append(f"tolerance '{duration_text(clause.tolerance)}'")
    return " ".join(filter(None, words))


def pattern_text(spec):
    """Without the spec's `within`. None if the spec has only relation rows."""
    if spec.expression is not None:
        return expression_text(spec.expression, 4 if spec.within is None else 3)
    return " and ".join(clause_text(spec, clause) for clause in spec.clauses) or None
