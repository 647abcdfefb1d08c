#include "core/live/same_episode.h"

typedef enum PairingRound { ROUND_ALIKE, ROUND_ONGOING, ROUND_ANY } PairingRound;

/* An old episode, known by its first required slot that is filled. */
typedef struct Anchor {
    Episode *episode;
    int slot;
    Moment first_start; /* of this and all later anchors */
    int next;           /* none from here up to that one is unpaired */
} Anchor;

typedef struct AnchorIndex {
    const Pattern *pattern;
    bool is_by_id; /* rather than by end */
    VECTOR(Anchor) anchors;
} AnchorIndex;

static bool have_same_id(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static bool is_alike(const Span *a, const Span *b)
{
    return span_compare_starts(a, b) == 0 && span_end_is_open(a) == span_end_is_open(b) &&
           (span_end_is_open(a) || span_compare_ends(a, b) == 0);
}

static bool starts_before_end(const Span *a, const Span *b)
{
    return a->start_lo < b->end_hi || (a->start_lo == b->end_hi && span_is_instant(b));
}

bool episodes_are_alike(const Pattern *pattern, const Episode *a, const Episode *b)
{
    for (int slot = 0; slot < pattern->slot_count; slot++)
        if ((a->spans[slot] && b->spans[slot] ? !is_alike(a->spans[slot], b->spans[slot])
                                              : a->spans[slot] != b->spans[slot]) ||
            (a->ids[slot] != b->ids[slot] && !have_same_id(a->ids[slot], b->ids[slot])))
            return false;
    return true;
}

static bool are_one(const Pattern *pattern, const Episode *a, const Episode *b)
{
    FOR_SLOTS (slot, first_slots(pattern->slot_count) & ~pattern->may_lack) {
        const Span *x = a->spans[slot];
        const Span *y = b->spans[slot];
        if (!x || !y ? x != y
                     : !is_alike(x, y) && !(starts_before_end(x, y) && starts_before_end(y, x)) &&
                           !have_same_id(a->ids[slot], b->ids[slot]))
            return false;
    }
    return true;
}

/* Its slot is -1 if the owner has emptied the row. */
static Anchor anchor_of(const Pattern *pattern, Episode *episode)
{
    FOR_SLOTS (slot, first_slots(pattern->slot_count) & ~pattern->may_lack)
        if (episode->spans[slot])
            return (Anchor){episode, (int)slot};
    return (Anchor){episode, -1};
}

static const Span *anchor_span(const Anchor *anchor)
{
    return anchor->episode->spans[anchor->slot];
}

static const char *anchor_id(const Anchor *anchor)
{
    return anchor->episode->ids[anchor->slot];
}

static int compare_place(const AnchorIndex *index, const Anchor *a, const Anchor *b, Moment b_end)
{
    return a->slot != b->slot ? a->slot - b->slot
           : index->is_by_id  ? strcmp(anchor_id(a), anchor_id(b))
                              : compare64(anchor_span(a)->end_hi, b_end);
}

static int compare_anchors(const void *left, const void *right, void *index)
{
    const Anchor *a = left;
    const Anchor *b = right;
    int order = compare_place(index, a, b, anchor_span(b)->end_hi);
    return order != 0 ? order : compare64(a->episode - b->episode, 0);
}

static void index_fill(AnchorIndex *index, Episodes *old, PairingRound round)
{
    index->anchors.count = 0;
    FOR_EACH (episode, *old) {
        const Anchor anchor = anchor_of(index->pattern, episode);
        if (!episode->partner && anchor.slot >= 0 && (!index->is_by_id || anchor_id(&anchor)) &&
            (round != ROUND_ONGOING || episode->is_ongoing))
            PUSH(index->anchors) = anchor;
    }
    host_sort(index->anchors.items, index->anchors.count, sizeof(Anchor), compare_anchors, index);
    Moment first_start = MOMENT_FUTURE;
    for (int i = index->anchors.count - 1; i >= 0; i--) {
        Anchor *anchor = &index->anchors.items[i];
        if (i + 1 < index->anchors.count && anchor[1].slot != anchor->slot)
            first_start = MOMENT_FUTURE;
        first_start = anchor->first_start = min64(first_start, anchor_span(anchor)->start_lo);
        anchor->next = i + 1;
    }
}

static int skip_paired(AnchorIndex *index, int from)
{
    Anchor *anchors = index->anchors.items;
    int place = from;
    while (place < index->anchors.count && anchors[place].episode->partner)
        place = anchors[place].next;
    if (place > from)
        anchors[from].next = place;
    return place;
}

static Episode *index_find(AnchorIndex *index, const Anchor *wanted, PairingRound round)
{
    const Anchor *anchors = index->anchors.items;
    const Span *span = anchor_span(wanted);
    int low = 0;
    for (int high = index->anchors.count; low < high;) {
        int middle = (low + high) / 2;
        if (compare_place(index, &anchors[middle], wanted, span->start_lo) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; (low = skip_paired(index, low)) < index->anchors.count; low++) {
        const Anchor *anchor = &anchors[low];
        host_check_interrupts();
        if (anchor->slot != wanted->slot ||
            (index->is_by_id ? strcmp(anchor_id(anchor), anchor_id(wanted)) != 0
                             : anchor->first_start > span->end_hi))
            break;
        if ((round == ROUND_ALIKE ? episodes_are_alike : are_one)(index->pattern, anchor->episode,
                                                                  wanted->episode))
            return anchor->episode;
    }
    return NULL;
}

void episodes_pair(const Pattern *pattern, Episodes *old, Episodes *new)
{
    AnchorIndex by_time = {pattern, false};
    AnchorIndex by_id = {pattern, true};
    static const struct {
        PairingRound round;
        bool takes_recent;
    } passes[] = {{ROUND_ALIKE, true},
                  {ROUND_ONGOING, false},
                  {ROUND_ANY, false},
                  {ROUND_ONGOING, true},
                  {ROUND_ANY, true}};
    for (int pass = 0; pass < LENGTH_OF(passes); pass++) {
        const PairingRound round = passes[pass].round;
        index_fill(&by_time, old, round);
        index_fill(&by_id, old, round);
        FOR_EACH (episode, *new) {
            const Anchor anchor = anchor_of(pattern, episode);
            if (episode->partner || (round == ROUND_ONGOING && !episode->is_ongoing) ||
                (episode->is_recent && !passes[pass].takes_recent))
                continue;
            Episode *found = index_find(&by_time, &anchor, round);
            Episode *named = anchor_id(&anchor) ? index_find(&by_id, &anchor, round) : NULL;
            episode->partner = named && (!found || named < found) ? named : found;
            if (episode->partner)
                episode->partner->partner = episode;
        }
    }
    host_free(by_time.anchors.items);
    host_free(by_id.anchors.items);
}
