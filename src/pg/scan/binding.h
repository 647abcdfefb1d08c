/* A spec's expressions, analysed against its sources. Make it and use it under spec_run. */
#pragma once

#include "pg/catalog/spec.h"
#include "pg/rows/value_type.h"

#include "parser/parse_node.h"

#include "core/shape/packed_row.h"

/* By role. NULL if not given. */
typedef Node *Expressions[ROLE_COUNT];

typedef struct Source {
    Oid relation; /* none for predrel.match */
    ParseState *parser;
    SlotSet processes;
} Source;

typedef struct Binding {
    const Spec *spec;
    VECTOR(Source) sources;
    VECTOR(Source) attribute_sources; /* Each attribute has one of its own. */
    /*
     * By process. Stamps and finishes have type timestamptz or intervalts. For predrel.match, the
     * filter is the row's process name.
     */
    Expressions *expressions;
    Expressions *as_written; /* before any cast */
    Oid intervalts;
    SlotSet keyed; /* the processes whose rows have a key */
    SlotSet signals;
    SlotSet text_signals;
    ValueType *key; /* NULL without keys */
    ValueType *ids[MAX_SLOTS];
    RowFormat format;
} Binding;

Binding *binding_new(const Spec *spec);
/* For callers that get at the rows without a scan of their own. */
void binding_check_access(const Binding *binding);
/* False if the process's stamp might fail on the rows that its filter leaves out, as a cast can. */
bool binding_stamps_every_row(const Binding *binding, int process);
/* A SELECT from the source, with the column privileges that the expressions need. */
Query *source_query(const Source *source, List *columns, Node *condition);

/* Those with a source. */
static inline SlotSet binding_processes(const Binding *binding)
{
    return first_slots(spec_process_count(binding->spec)) & ~binding->spec->computed;
}
