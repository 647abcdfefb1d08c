/* Reads the arguments of a call of one of predrel's functions, and says what is wrong with them. */
#pragma once

#include "pg/catalog/flow_builder.h"

typedef struct CallArguments {
    const NodeText *text;
    const FuncCall *call;
    const char *name;
    const char *usage;
    List *plain; /* These have no name. */
    Node *since; /* This and the next are NULL if they are not given. */
    Node *wrap;
} CallArguments;

CallArguments arguments_of(const NodeText *text, const FuncCall *call, const char *usage);
/* Raises an error whose hint shows how the function is written. */
__attribute__((noreturn)) void arguments_refuse(const CallArguments *arguments, const Node *at,
                                                const char *message);
Datum argument_constant(const CallArguments *arguments, Node *raw, Oid type);
/* It is an error if the duration is less than `least`. */
Duration argument_duration(const CallArguments *arguments, Node *raw, Duration least);
/* Whether a stretch is a number of samples, rather than a duration. */
bool argument_is_count(const CallArguments *arguments, Node *raw);
int64 argument_count(const CallArguments *arguments, Node *raw, int64 most);
double argument_fraction(const CallArguments *arguments, Node *raw);
/* Returns 0 if the call has none. */
double argument_wrap(const CallArguments *arguments);
