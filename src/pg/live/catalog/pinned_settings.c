#include "pg/live/catalog/pinned_settings.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc_tables.h"

#include "pg/types/datums.h"

/* An extension's texts are left out, since they can be secrets, and anyone may read the list. */
static bool is_pinned(const struct config_generic *setting)
{
    static const char *const built_in[] = {"array_nulls",
                                           "backslash_quote",
                                           "default_text_search_config",
                                           "lc_monetary",
                                           "lc_numeric",
                                           "lc_time",
                                           "quote_all_identifiers",
                                           "timezone_abbreviations",
                                           "transform_null_equals",
                                           "xmlbinary",
                                           "xmloption"};
    for (size_t i = 0; i < lengthof(built_in); i++)
        if (strcmp(setting->name, built_in[i]) == 0)
            return true;
    return strchr(setting->name, '.') &&
           strncmp(setting->name, "plpgsql", strlen("plpgsql")) != 0 &&
           setting->context == PGC_USERSET && setting->vartype != PGC_STRING &&
           !(setting->flags & GUC_NO_SHOW_ALL);
}

/* The view pg_settings would print all settings first, which is a large part of a monitor's start.
 */
SQL_FUNCTION(predrel_session_settings)
{
    int count;
    struct config_generic **settings = ALL_SETTINGS(&count);
    ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    for (int i = 0; i < count; i++) {
        const char *name = settings[i]->name;
        if (!is_pinned(settings[i]))
            continue;
        accumArrayResult(array, CStringGetTextDatum(name), false, TEXTOID, CurrentMemoryContext);
        accumArrayResult(array, CStringGetTextDatum(GetConfigOption(name, false, true)), false,
                         TEXTOID, CurrentMemoryContext);
    }
    return makeArrayResult(array, CurrentMemoryContext);
}

List *pinned_settings_read(Datum stored)
{
    List *settings = NIL;
    Datum element;
    bool is_null;
    for (ArrayIterator each = array_create_iterator(DatumGetArrayTypeP(stored), 0, NULL);
         array_iterate(each, &element, &is_null);)
        settings = lappend(settings, is_null ? pstrdup("") : TextDatumGetCString(element));
    return settings;
}
