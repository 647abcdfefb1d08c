#include "pg/remote/cuts.h"

#include "utils/builtins.h"

#include "pg/catalog/definition.h"

#define CUT_FIELD(name) "\"cut_" name "\": " INT64_FORMAT

Datum cuts_as_json(const Spec *spec, const Selection *selection)
{
    StringInfoData text;
    initStringInfo(&text);
    for (int process = 0; process < spec_process_count(spec); process++) {
        const Cut cut =
            selection->processes & SLOT_BIT(process) ? selection->cuts[process] : CUT_NONE;
        appendStringInfo(&text,
                         "%s{" CUT_FIELD("from") ", " CUT_FIELD("to") ", " CUT_FIELD(
                             "earliest_start") ", " CUT_FIELD("latest_end") "}",
                         process > 0 ? ", " : "", (int64)cut.from, (int64)cut.to,
                         (int64)cut.earliest_start, (int64)cut.latest_end);
    }
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("[%s]", text.data)));
}

static Moment moment_field(const Fields *fields, const char *name, Moment otherwise)
{
    const char *text = fields_text(fields, name);
    return text ? pg_strtoint64(text) : otherwise;
}

Cut cut_of_process(const Spec *spec, int process, Moment as_of)
{
    const Fields whole = {&spec->definition->root, "a spec"};
    const Fields fields = {fields_list_item(&whole, "processes", process), "a process"};
    return (Cut){moment_field(&fields, "cut_from", MOMENT_PAST),
                 moment_field(&fields, "cut_to", as_of),
                 moment_field(&fields, "cut_earliest_start", MOMENT_PAST),
                 moment_field(&fields, "cut_latest_end", MOMENT_FUTURE)};
}
