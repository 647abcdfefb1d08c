/* core/base/host.h, for the server. */
#include "pg/common/host.h"

#include "catalog/pg_collation.h"
#include "executor/tstoreReceiver.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "core/base/typed_text.h"

#define REPLACEMENT_CHARACTER 0xFFFD

static int point_into(const char *source, size_t offset)
{
    errposition(0);
    internalerrquery(source);
    return internalerrposition(pg_mbstrlen_with_len(source, (int)offset) + 1);
}

void errors_point_into(const char *text)
{
    int position = geterrposition();
    errposition(0);
    if (position > 0 && *text) {
        internalerrposition(position);
        internalerrquery(text);
    }
    int category = ERRCODE_TO_CATEGORY(geterrcode());
    if (position > 0 && category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
        typed_character_hint(text))
        errhint("%s", typed_character_hint(text));
}

void fault_report(const Fault *fault, fmNodePtr context)
{
    static const int codes[] = {
        [FAULT_SYNTAX] = ERRCODE_SYNTAX_ERROR,
        [FAULT_LITERAL] = ERRCODE_INVALID_TEXT_REPRESENTATION,
        [FAULT_UNKNOWN] = ERRCODE_UNDEFINED_OBJECT,
        [FAULT_INVALID] = ERRCODE_INVALID_PARAMETER_VALUE,
        [FAULT_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
        [FAULT_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
        [FAULT_CORRUPT] = ERRCODE_DATA_CORRUPTED,
    };
    errsave(context, errcode(codes[fault->kind]), errmsg("%s", fault->message),
            fault->detail ? errdetail("%s", fault->detail) : 0,
            fault->hint ? errhint("%s", fault->hint) : 0,
            fault->source ? point_into(fault->source, fault->offset) : 0);
}

void host_raise(const Fault *fault)
{
    fault_report(fault, NULL);
    pg_unreachable();
}

/* Not an ERROR, which a monitor's guard would turn into staleness. */
void host_assertion_failed(const char *condition, const char *file, int line)
{
    elog(FATAL, "predrel: %s is false, at %s:%d", condition, file, line);
}

void *host_alloc(size_t size)
{
    return palloc_extended(size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

void *host_resize(void *block, size_t size)
{
    return block ? repalloc_huge(block, size) : palloc_extended(size, MCXT_ALLOC_HUGE);
}

void host_free(void *block)
{
    if (block)
        pfree(block);
}

char *host_format(const char *format, ...)
{
    for (size_t size = 64;;) {
        char *text = palloc(size);
        va_list arguments;
        va_start(arguments, format);
        size_t needed = pvsnprintf(text, size, format, arguments);
        va_end(arguments);
        if (needed < size)
            return text;
        pfree(text);
        size = needed;
    }
}

void host_check_interrupts(void)
{
    CHECK_FOR_INTERRUPTS();
}

void host_check_stack(void)
{
    check_stack_depth();
}

void host_sort(void *items, size_t count, size_t size, Comparator compare, void *context)
{
    qsort_interruptible(items, count, size, compare, context);
}

int host_character(const char *text, uint32_t *unicode)
{
    /* Bytes without an encoding are most likely UTF-8. */
    int encoding = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();
    int length = pg_encoding_mblen_bounded(encoding, text);
    *unicode = (unsigned char)*text;
    if (!IS_HIGHBIT_SET(*text))
        return 1;
    if (length < pg_encoding_mblen(encoding, text) || (encoding == PG_UTF8 && length == 1))
        *unicode = REPLACEMENT_CHARACTER;
    else
        *unicode = utf8_to_unicode(
            (const unsigned char *)(encoding == PG_UTF8 ? text
                                                        : pg_server_to_any(text, length, PG_UTF8)));
    return length;
}

char *host_fold_case(const char *name)
{
    return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

int host_name_distance(const char *a, const char *b)
{
    return varstr_levenshtein(a, (int)strlen(a), b, (int)strlen(b), 1, 1, 1, true);
}

Duration duration_from_interval(const Interval *interval, const char *what)
{
    Wide microseconds = (Wide)interval->day * USECS_PER_DAY + interval->time;
    bool too_long = !INTERVAL_IS_FINITE(interval) || microseconds > DURATION_MAX ||
                    microseconds < -DURATION_MAX;
    if (!too_long && interval->month == 0)
        return (Duration)microseconds;

    char *text = DatumGetCString(DirectFunctionCall1(interval_out, PointerGetDatum(interval)));
    if (too_long)
        ereport(ERROR, errcode(ERRCODE_INTERVAL_FIELD_OVERFLOW),
                errmsg("%s is too long: '%s'", what, text),
                errhint("The limit is %d days. Leave a bound out to have none.",
                        (int)(DURATION_MAX / USECS_PER_DAY)));
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s cannot have months or years: '%s'", what, text),
            errhint("Their length varies. Use days, which count as 24 hours."));
}

void duration_check_text(const char *text, const char *what)
{
    const char *plain = typed_with_plain_blanks(text);
    const size_t number_length = strspn(plain, "+-.0123456789 ");
    const bool is_bare = plain[number_length] == '\0' && !strchr(plain + (*plain != '\0'), '-');
    if (is_bare && strpbrk(plain, "123456789"))
        ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
                errmsg("%s has no unit: '%s'", what, text),
                errhint("Write it like '%s s' or '%s min'.", plain, plain));
    /* Other tools take a capital M for months. PostgreSQL takes it for minutes. */
    if (number_length > 0 && strcmp(plain + number_length, "M") == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
                errmsg("%s could be minutes or months: '%s'", what, text),
                errhint("Write the unit out, as in '1 min' or '1 month'."));
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
        if (comma > text && isdigit((unsigned char)comma[-1]) && isdigit((unsigned char)comma[1]))
            ereport(
                ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
                errmsg("%s has a comma inside a number: '%s'", what, text),
                errhint(
                    "Write decimals with a point, as in '1.5 h', and thousands without a mark."));
}

Duration duration_not_negative(Duration duration, const char *what)
{
    if (duration < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must not be negative: '%s'", what, host_print_duration(duration)),
                errhint("Give zero or a positive duration."));
    return duration;
}

static void point_at_duration(void *place)
{
    point_into(((Fault *)place)->source, ((Fault *)place)->offset);
}

int64_t host_parse_duration(const char *text, const char *source, size_t offset)
{
    ErrorContextCallback callback = {error_context_stack, point_at_duration,
                                     &(Fault){.source = source, .offset = offset}};
    error_context_stack = &callback;
    /* Under sql_standard, a leading minus would negate every field of a stored pattern's lag. */
    int level = NewGUCNestLevel();
    if (IntervalStyle == INTSTYLE_SQL_STANDARD)
        setting_override("intervalstyle", "postgres");
    duration_check_text(text, "a duration");
    Datum interval =
        DirectFunctionCall3(interval_in, CStringGetDatum(typed_with_plain_blanks(text)),
                            ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
    Duration duration = duration_from_interval(DatumGetIntervalP(interval), "a duration");
    AtEOXact_GUC(true, level);
    error_context_stack = callback.previous;
    return duration;
}

char *host_print_duration(int64_t microseconds)
{
    static const struct {
        const char *one;
        const char *many;
        int64 length;
    } units[] = {{"day", "days", USECS_PER_DAY},
                 {"hour", "hours", USECS_PER_HOUR},
                 {"min", "min", USECS_PER_MINUTE},
                 {"s", "s", USECS_PER_SEC},
                 {"ms", "ms", 1000},
                 {"us", "us", 1}};
    int unit = 0;
    while (microseconds % units[unit].length != 0 ||
           (microseconds == 0 && units[unit].length > USECS_PER_SEC))
        unit++;
    int64 count = microseconds / units[unit].length;
    return psprintf(INT64_FORMAT " %s", count, count == 1 ? units[unit].one : units[unit].many);
}

Interval *interval_from_duration(Wide duration)
{
    Interval *interval = palloc0(sizeof(Interval));
    interval->day = (int32)(duration / USECS_PER_DAY);
    interval->time = (int64)(duration % USECS_PER_DAY);
    return interval;
}

char *moment_print(Moment moment)
{
    char text[MAXDATELEN + 1];
    struct pg_tm fields;
    fsec_t fraction;
    int offset;
    if (!moment_is_finite(moment))
        EncodeSpecialTimestamp(moment, text);
    else if (timestamp2tm(moment, &offset, &fields, &fraction, NULL, NULL) == 0)
        EncodeDateTime(&fields, fraction, true, offset, NULL, USE_ISO_DATES, text);
    else
        ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
                errmsg("timestamp out of range"));
    return pstrdup(text);
}

char *datum_print(Oid type, Datum value)
{
    Oid output;
    bool is_varlena;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, value);
}

void setting_override(const char *name, const char *value)
{
    if (strcmp(GetConfigOption(name, false, false), value) != 0)
        set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

void spi_check(int result)
{
    if (result < 0)
        elog(ERROR, "SPI failed: %s", SPI_result_code_string(result));
}

SPIPlanPtr spi_keep_plan(const char *sql, int count, Oid *types)
{
    SPIPlanPtr plan = SPI_prepare_cursor(sql, count, types, CURSOR_OPT_GENERIC_PLAN);
    spi_check(plan ? SPI_keepplan(plan) : SPI_result);
    return plan;
}

void spi_select_into(Tuplestorestate *rows, SPIPlanPtr plan, const NullableDatum *arguments,
                     TupleDesc columns, const char *mismatch)
{
    const SPIExecuteOptions options = {.params = makeParamList(SPI_getargcount(plan)),
                                       .dest = CreateDestReceiver(DestTuplestore)};
    for (int i = 0; i < options.params->numParams; i++)
        options.params->params[i] = (ParamExternData){arguments[i].value, arguments[i].isnull,
                                                      PARAM_FLAG_CONST, SPI_getargtypeid(plan, i)};
    SetTuplestoreDestReceiverParams(options.dest, rows, CurrentMemoryContext, false, columns,
                                    mismatch);
    spi_check(SPI_execute_plan_extended(plan, &options));
}
