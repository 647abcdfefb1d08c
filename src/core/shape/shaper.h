/* Turns the rows of one stream, in order of their starts, into intervals. */
#pragma once

#include "core/shape/packed_row.h"
#include "core/shape/tied_readings.h"

/* An interval before its limits and clock error are applied. */
typedef struct Piece {
    TimeInterval interval;
    Span first;           /* the member that gave the id */
    Moment sampled_start; /* the earliest start and end, if the process is sampled */
    Moment sampled_end;
    int64_t count;
    bool has_period;
    Moment counted_until; /* in a replay: members that start earlier are in `count` already */
} Piece;

typedef VECTOR(Piece) PieceList;

typedef struct Shaper {
    const Shaping *shaping;
    IdOrder ids;
    Intervals *output;
    PieceList *pieces; /* for a flow, which takes them before the limits, in place of `output` */
    /* When more rows may come: they start at this time or later, and ongoing rows last till then.
     */
    bool expects_more;
    Moment present;

    Moment doubted_until; /* for a flow with a cut: it grows with the pieces that merge with it */

    int64_t turns; /* it grows whenever an interval opens, closes or is put out */
    TiedReadings ties;
    bool has_previous;
    Span previous; /* the last reading acted on */
    bool is_open;
    Row opening;
    Moment before_opening;
    /* Merged intervals. There are several when uncertain times leave it open where one ends. */
    PieceList chain;
} Shaper;

/* Also makes a used shaper new. */
void shaper_start(Shaper *shaper, const Shaping *shaping, IdOrder ids, Intervals *output);
void shaper_push(Shaper *shaper, const Row *row);
void shaper_push_block(Shaper *shaper, const RowFormat *format, const RowBlock *block);
/* In place of readings, for a formula. */
void shaper_open(Shaper *shaper, Moment start);
void shaper_close(Shaper *shaper, Moment end_lo, Moment end_hi, uint32_t flags);

/* Puts out what is final, given that no row to come starts before `horizon`. */
void shaper_settle(Shaper *shaper, Moment horizon);
/*
 * Puts out the rest: as open intervals if more rows may come, or else as they stand. Returns
 * the earliest start of any interval that those rows could add.
 */
Moment shaper_finish(Shaper *shaper);
/* The earliest start of any interval not yet put out. */
Moment shaper_frontier(const Shaper *shaper, Moment next_row);
/* With exact times, after settling at `horizon`: the next piece, if it is sure to come, with its
 * least end. */
bool shaper_pending(const Shaper *shaper, Moment horizon, Piece *piece);

/* merge.c: the second half of shaping. */
/* Applies min_duration and max_duration. False if it is dropped. */
bool shaping_limits_keep(const Shaping *shaping, TimeInterval *interval);
void shaper_add_piece(Shaper *shaper, const Piece *piece);
bool shaper_chain_can_reach(const Shaper *shaper, Moment start);
void shaper_end_chain(Shaper *shaper, bool may_grow);
