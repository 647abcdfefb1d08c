"""Rows become intervals."""
import collections

from oracle.model import Interval, id_order
from oracle.times import INFINITY, Span, hull, period, plus

# `shown` is `span` after sampling.
Piece = collections.namedtuple("Piece", "span shown id count doubtful last_instant", defaults=(1, False, None))


def surviving_readings(process, rows):
    winners = {}
    for row in sorted(rows, key=lambda row: (id_order(row.id), row.holds, not (process.releases and row.releases),
                                             row.span.start_hi)):
        winners[row.span.start_lo] = row
    return [winners[time] for time in sorted(winners)]


def pieces_of_readings(process, rows, as_of):
    pieces = []
    opening = before_opening = last = None

    def close(end_lo, end_hi, sampled_end_lo):
        start = opening.span
        span = shown = period(start.start_lo, start.start_hi, end_lo, end_hi)
        if process.sampled:
            earliest = before_opening.span.start_lo + 1 if before_opening else -INFINITY
            shown = period(earliest, start.start_hi, sampled_end_lo, end_hi)
        pieces.append(Piece(span, shown, opening.id))

    def close_for_silence():
        end_lo = last.span.start_lo + process.max_silence
        close(end_lo, last.span.start_hi + process.max_silence, end_lo)

    def silent_until(time):
        return process.max_silence is not None and time - last.span.start_lo > process.max_silence

    for row in surviving_readings(process, rows):
        if opening and silent_until(row.span.start_lo):
            close_for_silence()
            opening = None
        if opening and (row.releases if process.releases else not row.holds):
            close(row.span.start_lo, row.span.start_hi, last.span.start_lo + 1)
            opening = None
        elif not opening and row.holds:
            opening, before_opening = row, last
        last = row
    if opening and silent_until(INFINITY if as_of is None else as_of + 1):
        close_for_silence()
    elif opening:
        close((last.span.start_lo if as_of is None else as_of) + 1, INFINITY, last.span.start_lo + 1)
    return pieces


def pieces_of_rows(rows, as_of):
    def span(row):
        ongoing = as_of is not None and row.span.is_ongoing
        return row.span._replace(end_lo=max(row.span.end_lo, as_of + 1)) if ongoing else row.span
    return [Piece(span(row), span(row), row.id) for row in rows]


def merged(process, pieces, as_of):
    """For pieces that are exact or ongoing."""
    groups = []
    for piece in sorted(pieces, key=lambda piece: (piece.span.start_order, piece.span.end_order, id_order(piece.id))):
        piece = piece._replace(last_instant=piece.span.end_lo if piece.span.is_instant else None)
        if groups and piece.span.start_hi - groups[-1].span.end_lo <= process.merge_gap:
            group = groups.pop()
            piece = Piece(hull([group.span, piece.span]), hull([group.shown, piece.shown]), group.id,
                          group.count + 1, last_instant=piece.last_instant if piece.span.is_instant
                          else group.last_instant)
        groups.append(piece)
    for place, group in enumerate(groups):
        # What follows an ongoing group may be part of it.
        follows_ongoing = any(earlier.span.is_ongoing for earlier in groups[:place])
        growing = as_of is not None and group.span.end_hi + process.merge_gap > as_of
        group = group._replace(doubtful=follows_ongoing)
        if growing:
            shown = group.shown
            group = group._replace(shown=period(shown.start_lo, shown.start_hi, shown.end_lo, INFINITY),
                                   doubtful=group.doubtful or shown.is_instant,
                                   last_instant=None if shown.is_instant else group.last_instant)
        if group.count >= (process.min_count or 1):
            yield group
        elif growing or (group.span.is_ongoing and sum(later.count for later in groups[place:]) >= process.min_count):
            yield group._replace(doubtful=True)


def finished(process, piece):
    """The interval after duration limits and clock error, or None."""
    span = piece.shown
    shortest = 0 if span.is_instant else max(1, span.end_lo - span.start_hi)
    longest = 0 if span.is_instant else span.end_hi - span.start_lo
    least = process.min_duration or 0
    most = 4 * INFINITY if process.max_duration is None else process.max_duration
    if longest < least or shortest > most:
        return None
    error = process.clock_error or 0
    span = Span(plus(span.start_lo, -error), plus(span.start_hi, error),
                plus(span.end_lo, -error), plus(span.end_hi, error), span.is_instant)
    return Interval(span, piece.id, piece.doubtful or shortest < least or longest > most,
                    span.is_instant or piece.last_instant == piece.shown.end_lo)


def intervals(spec, process, rows, as_of=None):
    """A dict from each key of the process to its intervals."""
    streams = collections.defaultdict(list)
    for row in rows:
        if row.process != process.name or row.span is None or (process.keyed and row.key is None):
            continue
        if (process.readings and row.holds is None) or (as_of is not None and row.span.start_lo > as_of):
            continue
        streams[row.key if process.keyed else None].append(row if spec.id_type else row._replace(id=None))
    result = {}
    for key, stream in streams.items():
        pieces = pieces_of_readings(process, stream, as_of) if process.readings else pieces_of_rows(stream, as_of)
        if process.merge_gap is not None:
            pieces = merged(process, pieces, as_of)
        result[key] = [interval for interval in (finished(process, piece) for piece in pieces) if interval]
    return result
