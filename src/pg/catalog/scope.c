/* Runs code under a spec's settings, so that no session changes what its expressions mean. */
#include "pg/catalog/spec.h"

#include "mb/pg_wchar.h"
#include "utils/guc.h"

#include "pg/catalog/trust.h"

typedef struct RunningSpec {
    const char *name;
    const struct RunningSpec *caller;
} RunningSpec;

static const RunningSpec *running = NULL;

/* Citus decodes the text in a worker's binary rows as if our client had sent it. */
static void keep_text_from_shards_whole(void)
{
    const char *setting = "citus.enable_binary_protocol";
    if (pg_get_client_encoding() != GetDatabaseEncoding() && GetConfigOption(setting, true, false))
        setting_override(setting, "off");
}

static void apply_settings(const Spec *spec)
{
    setting_override("timezone", spec->time_zone);
    setting_override("datestyle", spec->date_style);
    /* These decide how keys and ids read as text. */
    setting_override("intervalstyle", "postgres");
    setting_override("extra_float_digits", "1");
    setting_override("bytea_output", "hex");
    setting_override("standard_conforming_strings", "on");
    for (int i = 0; i + 1 < list_length(spec->settings); i += 2) {
        const char *name = list_nth(spec->settings, i);
        const char *value = list_nth(spec->settings, i + 1);
        /* An extension's is unknown until its library is loaded. */
        if (GetConfigOption(name, true, false))
            setting_override(name, value);
        else
            set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                              false);
    }
}

Caller spec_become_owner(const Spec *spec, Oid owner)
{
    Caller caller = become_role(owner, spec->search_path);
    apply_settings(spec);
    keep_text_from_shards_whole();
    return caller;
}

void spec_run(const Spec *spec, void (*work)(void *context), void *context)
{
    RunningSpec self = {spec->name, running};
    check_stack_depth();
    for (const RunningSpec *caller = running; caller && spec->name; caller = caller->caller)
        if (caller->name && strcmp(caller->name, spec->name) == 0)
            ereport(ERROR, errcode(ERRCODE_INVALID_RECURSION),
                    errmsg("spec \"%s\" is its own source", spec->name),
                    errhint("Follow the views among its sources: one of them detects it."));

    int level = NewGUCNestLevel();
    if (spec->name) {
        setting_override("search_path", spec->search_path);
        apply_settings(spec);
    }
    keep_text_from_shards_whole();
    /* A synchronised scan would deliver a large, ordered log rotated. */
    setting_override("synchronize_seqscans", "off");
    /* What a distrusted spec reads through is checked too, whoever owns it. */
    const Distrust outer = current_distrust;
    current_distrust.runs_own_sql = false;
    if (spec->distrusted_owner)
        trust_withhold(spec->name, spec->distrusted_owner);
    running = &self;
    PG_TRY();
    {
        work(context);
    }
    PG_FINALLY();
    {
        running = self.caller;
        current_distrust = outer;
    }
    PG_END_TRY();
    AtEOXact_GUC(true, level);
}
