#include "pg/catalog/process_columns.h"

#include "core/base/typed_text.h"

static void read_duration(const Fields *fields, const char *column, void *place)
{
    *(Duration *)place = fields_duration(fields, column, *(Duration *)place);
}

static void read_count(const Fields *fields, const char *column, void *place)
{
    *(int64 *)place = fields_integer(fields, column, *(int64 *)place);
}

static void read_flag(const Fields *fields, const char *column, void *place)
{
    *(bool *)place = fields_flag(fields, column, false);
}

static void read_text(const Fields *fields, const char *column, void *place)
{
    *(const char **)place = fields_text(fields, column);
}

static void read_interpolation(const Fields *fields, const char *column, void *place)
{
    Process *process = place;
    const char *text = fields_text(fields, column);
    const char *word = text ? typed_with_plain_blanks(text) : "step";
    process->is_discrete = pg_strcasecmp(word, "none") == 0;
    process->is_linear = pg_strcasecmp(word, "linear") == 0;
    if (!process->is_discrete && !process->is_linear && pg_strcasecmp(word, "step") != 0)
        RAISE(FAULT_INVALID, psprintf("unknown %s \"%s\" for %s", column, text, fields->subject),
              .hint =
                  "With step, a value stays in force until the next one. With linear, a line leads "
                  "to the next one. With none, it is in force only at its own instant.");
}

static void read_measures(const Fields *fields, const char *column, void *place)
{
    static const char *const reserved[] = {"start", "finish", "id", "value"};
    static const char hint[] = "Write them like {\"peak\": \"max(temp)\"}.";
    const JsonbValue *measures = fields_value(fields, column);
    Origin *origin = place;
    JsonbIterator *iterator = measures ? json_iterate_object(measures) : NULL;
    JsonbValue text;
    char *name;
    if (measures && !iterator)
        RAISE(FAULT_INVALID,
              psprintf("measures of %s must be an object, not %s", fields->subject,
                       json_scalar_text(measures)),
              .hint = hint);
    while (iterator && json_next_member(&iterator, &name, &text)) {
        if (text.type == jbvNull)
            continue;
        if (text.type != jbvString)
            RAISE(FAULT_INVALID,
                  psprintf("measure \"%s\" of %s must be text, not %s", name, fields->subject,
                           json_scalar_text(&text)),
                  .hint = hint);
        for (size_t i = 0; i < lengthof(reserved); i++)
            if (pg_strcasecmp(name, reserved[i]) == 0)
                RAISE(FAULT_INVALID,
                      psprintf("a measure of %s cannot be named \"%s\"", fields->subject, name),
                      .hint =
                          "A slot has start, finish, id and value already. Choose another name.");
        if (origin->measures.count == MAX_MEASURES)
            RAISE(FAULT_LIMIT,
                  psprintf("%s has more than %d measures", fields->subject, MAX_MEASURES),
                  .hint = "Compute some of them from the others, in the query.");
        PUSH(origin->measures) = (Measure){name, json_scalar_text(&text)};
    }
}

typedef struct Definition {
    Process process;
    Origin origin;
} Definition;

typedef struct ProcessColumn {
    const char *name;
    void (*read)(const Fields *fields, const char *column, void *place);
    size_t offset; /* in a Definition */
    bool is_step;  /* it reshapes intervals, and so has no effect on a signal's values */
} ProcessColumn;

#define PLACE(field) offsetof(Definition, field)

/* A new column needs a row here, and its place in the SQL table. */
static const ProcessColumn columns[] = {
    {"formula", read_text, PLACE(origin.formula)},
    {"interpolation", read_interpolation, PLACE(process)},
    {"max_silence", read_duration, PLACE(process.shaping.max_silence)},
    {"merge_gap", read_duration, PLACE(process.shaping.merge_gap), .is_step = true},
    {"min_count", read_count, PLACE(process.shaping.min_count), .is_step = true},
    {"sampled", read_flag, PLACE(process.shaping.sampled)},
    {"split_by", read_text, PLACE(origin.split_by), .is_step = true},
    {"min_duration", read_duration, PLACE(process.shaping.min_duration), .is_step = true},
    {"max_duration", read_duration, PLACE(process.shaping.max_duration), .is_step = true},
    {"shift_start", read_duration, PLACE(process.shaping.shift_start), .is_step = true},
    {"shift_end", read_duration, PLACE(process.shaping.shift_end), .is_step = true},
    {"measures", read_measures, PLACE(origin)},
    {"keep_if", read_text, PLACE(origin.keep_if), .is_step = true},
    {"cooldown", read_duration, PLACE(process.shaping.cooldown), .is_step = true},
    {"clock_error", read_duration, PLACE(process.shaping.clock_error), .is_step = true},
    {"absent", read_flag, PLACE(process.absent)},
    {"optional", read_flag, PLACE(process.optional)},
};

void process_columns_read(const Fields *fields, Process *process, Origin *origin)
{
    Definition read = {*process, *origin};
    for (const ProcessColumn *column = columns; column < columns + lengthof(columns); column++) {
        char *place = (char *)&read + column->offset;
        /* Each step is a duration, a count or a pointer. One with its default value is no step. */
        int64 before = 0;
        if (column->is_step)
            memcpy(&before, place, sizeof(before));
        column->read(fields, column->name, place);
        if (column->is_step && !read.origin.first_step &&
            memcmp(&before, place, sizeof(before)) != 0)
            read.origin.first_step = column->name;
    }
    *process = read.process;
    *origin = read.origin;
}

List *process_column_names(void)
{
    List *names = NIL;
    for (size_t i = 0; i < lengthof(columns); i++)
        names = lappend(names, makeString(unconstify(char *, columns[i].name)));
    return names;
}

void process_take_origin(Spec *spec, int index)
{
    Process *process = spec_process(spec, index);
    const Origin *origin = &spec->origins[index];
    process->keyed = origin->expressions[ROLE_KEY] != NULL;
    process->has_finish = origin->expressions[ROLE_FINISH] != NULL;
    process->has_formula = origin->formula != NULL;
    process->is_signal = origin->expressions[ROLE_VALUE] != NULL;
    process->shaping.readings = origin->expressions[ROLE_HOLDS] != NULL;
    process->shaping.has_releases = origin->expressions[ROLE_RELEASES] != NULL;
    process->is_attribute = !origin->formula && !origin->expressions[ROLE_STAMP];
    spec->attributes |= process->is_attribute ? SLOT_BIT(index) : 0;
    spec->computed |= origin->formula || process->is_attribute ? SLOT_BIT(index) : 0;
}
