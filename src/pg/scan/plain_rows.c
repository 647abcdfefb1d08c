#include "pg/scan/plain_rows.h"

/* A row has one of these beside its stamp, or none. */
typedef enum Detail { DETAIL_NONE, DETAIL_HOLDS, DETAIL_FINISH, DETAIL_VALUE } Detail;

struct PlainProcess {
    Load *load;
    int process;
    Detail kind;
    FastExpr probe;    /* of the detail */
    Oid compared_type; /* if the detail is a number that can be NaN */
    const PageColumn *stamps;
    const PageColumn *details; /* the stamps if there are none */
    const PageColumn *keys;    /* NULL if there are none, like the next */
    const PageColumn *ids;
    Memo *known_keys; /* If this is set, `keys` has the values from which they are computed. */
};

static const PageColumn *column_of(const HeapReader *reader, const FastExpr *probe)
{
    return probe->kind == PROBE_NONE ? NULL : reader->columns[probe->column];
}

const PlainProcess *plain_process_new(Load *load, const ProcessProbes *of, int process,
                                      const HeapReader *reader)
{
    static const Role roles[] = {[DETAIL_NONE] = ROLE_STAMP, ROLE_HOLDS, ROLE_FINISH, ROLE_VALUE};
    const FastExpr *probes = of->probes;
    Detail kind = DETAIL_NONE;
    for (Detail each = DETAIL_HOLDS; each <= DETAIL_VALUE; each++) {
        if (probes[roles[each]].kind == PROBE_NONE)
            continue;
        if (kind != DETAIL_NONE || probes[roles[each]].kind == PROBE_GENERAL)
            return NULL;
        kind = each;
    }
    if (load->sieve || load->binding->format.is_wide || of->stamp_is_span || of->finish_is_span ||
        of->stamp_is_local || of->finish_is_local ||
        (load->binding->text_signals & SLOT_BIT(process)) ||
        probes[ROLE_STAMP].kind != PROBE_COLUMN ||
        (probes[ROLE_KEY].kind > PROBE_COLUMN && !of->keys) ||
        probes[ROLE_ID].kind > PROBE_COLUMN || probes[ROLE_RELEASES].kind != PROBE_NONE ||
        (probes[ROLE_IS_NAN].kind != PROBE_NONE &&
         (probes[ROLE_IS_NAN].kind != PROBE_IS_NAN ||
          probes[ROLE_IS_NAN].column != probes[ROLE_HOLDS].column)))
        return NULL;
    PlainProcess *plain = NEW(PlainProcess);
    *plain = (PlainProcess){load,
                            process,
                            kind,
                            probes[roles[kind]],
                            probes[ROLE_IS_NAN].type,
                            column_of(reader, &probes[ROLE_STAMP]),
                            column_of(reader, &probes[roles[kind]]),
                            of->keys ? reader->columns[of->keys->column]
                                     : column_of(reader, &probes[ROLE_KEY]),
                            column_of(reader, &probes[ROLE_ID]),
                            of->keys};
    return plain;
}

static inline bool is_nan(Oid type, Datum value)
{
    return type == FLOAT8OID ? isnan(DatumGetFloat8(value))
                             : OidIsValid(type) && number_is_nan(type, value);
}

/* All that it reads for each row is copied, so that the compiler can keep it in registers. */
static pg_attribute_always_inline const uint16 *add_rows(const PlainProcess plain,
                                                         const Detail kind, const bool has_ids,
                                                         const uint16 *next, const uint16 *end)
{
    RowStore *store = plain.load->rows;
    const RowFormat format = row_format(false, has_ids, store->format.has_value);
    const Cut cut = plain.load->selection->cuts[plain.process];
    const Moment notable_from = plain.load->notable_from;
    const IdCodec *codec = &plain.load->ids->codecs[plain.process];
    for (; next < end; next++) {
        const int place = *next;
        const Moment stamp = (Moment)plain.stamps->values[place];
        const Datum detail = plain.details->values[place];
        const Moment finish = kind == DETAIL_FINISH ? (Moment)detail : stamp;
        Row row = {span_exact(stamp, finish), NO_ID};
        if (unlikely(plain.stamps->nulls[place] || plain.details->nulls[place] ||
                     (plain.keys && plain.keys->nulls[place]) || finish < stamp ||
                     finish >= notable_from ||
                     (kind == DETAIL_HOLDS && is_nan(plain.compared_type, detail)) ||
                     !cut_keeps(&cut, &row.span, kind == DETAIL_HOLDS)))
            break;
        const Datum *key = plain.keys ? &plain.keys->values[place] : NULL;
        if (unlikely(key && plain.known_keys)) {
            const Answer *known = memo_peek(plain.known_keys, *key);
            if (!known->is_known || known->is_null)
                break;
            key = &known->value;
        }
        if (kind == DETAIL_HOLDS)
            row.flags = DatumGetBool(fast_expr_apply(&plain.probe, detail)) ? ROW_HOLDS : 0;
        else if (kind == DETAIL_VALUE)
            row.value = (int64)fast_expr_apply(&plain.probe, detail);
        if (has_ids && plain.ids && !plain.ids->nulls[place])
            row.id = id_encode(codec, plain.ids->values[place]);
        row_pack(&format, kind == DETAIL_HOLDS, &row, row_store_add(store, plain.process, key));
    }
    return next;
}

static pg_attribute_always_inline const uint16 *add_rows_of_kind(const PlainProcess *plain,
                                                                 const Detail kind,
                                                                 const uint16 *next,
                                                                 const uint16 *end)
{
    return plain->load->rows->format.has_id ? add_rows(*plain, kind, true, next, end)
                                            : add_rows(*plain, kind, false, next, end);
}

const uint16 *plain_rows_add(const PlainProcess *plain, const uint16 *next, const uint16 *end)
{
    const uint16 *stop =
        plain->kind == DETAIL_HOLDS    ? add_rows_of_kind(plain, DETAIL_HOLDS, next, end)
        : plain->kind == DETAIL_FINISH ? add_rows_of_kind(plain, DETAIL_FINISH, next, end)
        : plain->kind == DETAIL_VALUE  ? add_rows_of_kind(plain, DETAIL_VALUE, next, end)
                                       : add_rows_of_kind(plain, DETAIL_NONE, next, end);
    plain->load->counts[plain->process].kept += stop - next;
    return stop;
}
