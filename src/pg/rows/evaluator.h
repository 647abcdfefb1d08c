/* Has the executor run the formulas that the core leaves to its host. */
#pragma once

#include "pg/catalog/formula.h"
#include "pg/rows/id_store.h"
#include "pg/rows/run_reader.h"

typedef struct HostEvaluator {
    Evaluator core;
    const Spec *spec;
    IdStore *ids; /* of the load at hand */
    ExprContext *context;
    ExprState **states; /* by formula; NULL until one is needed */
    bool lacks_subtransactions;
    bool is_void; /* it needed one. All values since are NULL, so the work must be done again */
    /* For errors. The type is NULL without keys. */
    ValueType *key_type;
    const RunReader *reader;
    /* If it is set, every error gives NULL, and is passed on to this. */
    void (*on_error)(void *context, const Formula *formula, Moment at, const ErrorData *error);
    /* If it is set, it can forbid that by an error. */
    void (*before_first_use)(void *context);
    void *hook_context;
} HostEvaluator;

HostEvaluator *evaluator_new(const Spec *spec, IdStore *ids);
/* A value that the core carries, as one of the signal's type. */
Datum evaluator_value(const HostEvaluator *evaluator, SignalType type, int64 word);
/* Checks that the current role may call the functions of all formulas. */
void evaluator_check_rights(const Spec *spec);
/* Valid until the next call. */
NullableDatum evaluator_run(HostEvaluator *evaluator, const Formula *formula, const Scalar *leaves,
                            Moment at);
