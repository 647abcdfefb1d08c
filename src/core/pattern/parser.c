/* Pattern text, by recursive descent. doc/reference/patterns.md has the grammar. */
#include <stdlib.h>

#include "core/base/suggest.h"
#include "core/pattern/lexer.h"
#include "core/pattern/pattern.h"

#define CLAUSE_HINT "A clause reads like: hot intersects smoky overlap >= '1 min'."

#define ABSENCE_HINT "An absence is written with \"no\" before the clause: no reset during smoky."
#define THEN_HINT "One after the other is written with \";\": a ; b. Or as a clause: a precedes b."
#define WHERE_HINT "A condition stands in parentheses: a precedes b where (b.peak > a.peak)."
#define VIEW_HINT "Make the expression a view with predrel.create_view, and use that as a source."
#define OR_HINT "Alternatives are written with \"|\": (a | b) precedes|meets c."

typedef struct Parser {
    Lexer lexer;
    Pattern *pattern;
    int depth;
} Parser;

static Event *parse_expression(Parser *parser, Event *first);

static void expect(Parser *parser, const char *text, const char *hint)
{
    if (!lexer_accept(&parser->lexer, text))
        lexer_fail(&parser->lexer, host_format("\"%s\"", text), hint);
}

__attribute__((noreturn)) static void refuse(const Parser *parser, FaultKind kind,
                                             const char *message, const char *hint)
{
    RAISE(kind, message, .hint = hint, .source = parser->lexer.source,
          .offset = parser->lexer.token.offset);
}

static Duration parse_duration(Parser *parser, const char *what, bool may_be_negative)
{
    Token token = parser->lexer.token;
    if (token.kind != TOKEN_STRING)
        lexer_fail(&parser->lexer, "a duration in single quotes",
                   "Write it like '5 min'. Inside an SQL string, double the quotes or use $$.");
    Duration duration = host_parse_duration(token.text, parser->lexer.source, token.offset);
    if (duration < 0 && !may_be_negative)
        refuse(parser, FAULT_INVALID,
               host_format("%s must not be negative: '%s'", what, token.text),
               "Only lag can be negative.");
    lexer_take(&parser->lexer);
    return duration;
}

static Event *mention(Parser *parser, Event *name)
{
    PUSH(parser->pattern->mentions) = name;
    return name;
}

/* Makes a name part of an expression, where it has a slot of its own. */
static Event *enclose(Parser *parser, Event *event)
{
    event->bare = false;
    int slots = 0;
    FOR_EACH (name, parser->pattern->mentions)
        slots += !(*name)->bare;
    if (slots > MAX_SLOTS)
        refuse(parser, FAULT_LIMIT, host_format("pattern has more than %d slots", MAX_SLOTS),
               "To count many events in a burst, use merge_gap and min_count.");
    return event;
}

static Event *parse_primary(Parser *parser)
{
    Token token = parser->lexer.token;
    if (lexer_sees(&parser->lexer, "(")) {
        if (++parser->depth > MAX_NESTING)
            refuse(parser, FAULT_LIMIT,
                   host_format("pattern is nested more than %d deep", MAX_NESTING),
                   "Leave out the parentheses that change nothing.");
        host_check_stack();
        lexer_take(&parser->lexer);
        Event *inner = parse_expression(parser, NULL);
        expect(parser, ")", "Parentheses hold an event expression, such as (a ; b), not a clause.");
        parser->depth--;
        if (lexer_sees(&parser->lexer, "?"))
            refuse(parser, FAULT_UNSUPPORTED, "\"?\" applies to a process, not to an expression",
                   VIEW_HINT);
        return inner;
    }
    if (token.kind != TOKEN_QUOTED_NAME &&
        (token.kind != TOKEN_WORD || !lexer_is_plain_name(token.text)))
        lexer_fail(&parser->lexer, "a process name",
                   lexer_sees(&parser->lexer, "no") ? ABSENCE_HINT
                   : token.kind == TOKEN_WORD ? "A name that is a keyword needs double quotes."
                                              : CLAUSE_HINT);
    lexer_take(&parser->lexer);
    Event *name = event_named(token.text, token.kind == TOKEN_QUOTED_NAME, token.offset);
    name->optional = lexer_accept(&parser->lexer, "?");
    return mention(parser, name);
}

static Event *copy_event(Parser *parser, const Event *event)
{
    Event *copy = NEW(Event);
    *copy = *event;
    if (event->kind == EVENT_NAME)
        return enclose(parser, mention(parser, copy));
    copy->left = copy_event(parser, event->left);
    copy->right = copy_event(parser, event->right);
    return copy;
}

/* In the functions below, `first` is a primary that the caller has already read, or NULL. */
static Event *parse_repetition(Parser *parser, Event *first)
{
    Event *event = enclose(parser, first ? first : parse_primary(parser));
    while (lexer_accept(&parser->lexer, "{")) {
        char *end;
        long count = strtol(parser->lexer.token.text, &end, 10);
        if (parser->lexer.token.kind != TOKEN_WORD || *end != '\0' || count < 1)
            lexer_fail(&parser->lexer, "a count of 1 or more", "a{3} means a ; a ; a.");
        const Event *once = event;
        for (long i = 1; i < count; i++)
            event = event_new(EVENT_SEQUENCE, event, copy_event(parser, once));
        lexer_take(&parser->lexer);
        expect(parser, "}", "a{3} means a ; a ; a. There are no ranges of counts.");
    }
    return event;
}

/* As after an SQL statement. */
static void skip_final_semicolon(Parser *parser)
{
    if (lexer_sees(&parser->lexer, ";") && lexer_after(parser->lexer).token.kind == TOKEN_END)
        lexer_take(&parser->lexer);
}

static Event *parse_sequence(Parser *parser, Event *first)
{
    Event *event = parse_repetition(parser, first);
    while (skip_final_semicolon(parser),
           lexer_sees(&parser->lexer, "valid") || lexer_sees(&parser->lexer, ";")) {
        Duration valid = lexer_accept(&parser->lexer, "valid")
                             ? parse_duration(parser, "valid", false)
                             : UNBOUNDED;
        expect(parser, ";", "valid bounds the wait for the next part: a valid '1 min' ; b.");
        event = event_new(EVENT_SEQUENCE, event, parse_repetition(parser, NULL));
        event->valid = valid;
    }
    return event;
}

static Event *parse_both(Parser *parser, Event *first)
{
    Event *event = parse_sequence(parser, first);
    while (lexer_accept(&parser->lexer, "&"))
        event = event_new(EVENT_BOTH, event, parse_sequence(parser, NULL));
    return event;
}

static Event *parse_either(Parser *parser, Event *first)
{
    Event *event = parse_both(parser, first);
    while (lexer_accept(&parser->lexer, "|"))
        event = event_new(EVENT_EITHER, event, parse_both(parser, NULL));
    return event;
}

static bool parse_within(Parser *parser, Duration *within)
{
    if (!lexer_accept(&parser->lexer, "within"))
        return false;
    *within = min64(*within, parse_duration(parser, "within", false));
    return true;
}

static Event *parse_expression(Parser *parser, Event *first)
{
    Event *event = parse_either(parser, first);
    while (parse_within(parser, parser->depth > 0 ? &event->within : &parser->pattern->within))
        event = parse_either(parser, event);
    return event;
}

static const char *relation_hint(const Lexer *lexer, const Event *a)
{
    const char *name = lexer->token.text;
    Lexer next = lexer_after(*lexer);
    Allen converse;
    if (lexer_sees(lexer, "where"))
        return "\"where\" follows a clause. To choose among the intervals of one process, give it "
               "keep_if.";
    if ((a->bare && !a->quoted && strcmp(host_fold_case(a->name), "not") == 0) ||
        strcmp(host_fold_case(name), "not") == 0)
        return ABSENCE_HINT;
    if (strcmp(host_fold_case(name), "or") == 0)
        return OR_HINT;
    if (lexer_sees(lexer, "then") || lexer_sees(lexer, "followed") ||
        lexer_sees(lexer, "followed_by"))
        return THEN_HINT;
    /* A relation of one or two letters is more likely the next name. */
    if (a->bare && !a->quoted && next.token.kind == TOKEN_WORD && strlen(next.token.text) > 2 &&
        allen_lookup(next.token.text, &converse))
        return host_format("A name with a blank in it needs double quotes: \"%s %s\".", a->name,
                           name);
    /* The nearest name to "met" in "a met b" would be meets, which says the opposite. */
    if (allen_lookup(host_format("%s_by", name), &converse))
        return host_format("Did you mean \"%s_by\"?", name);
    return allen_hint(name);
}

static Allen parse_relations(Parser *parser, const Event *a)
{
    Allen relations = ALLEN_NONE;
    do {
        const char *name = parser->lexer.token.text;
        Allen part;
        if (parser->lexer.token.kind != TOKEN_WORD)
            lexer_fail(&parser->lexer, "a relation", CLAUSE_HINT);
        Lexer next = lexer_after(parser->lexer);
        if (!allen_lookup(name, &part) && lexer_sees(&next, "by") &&
            allen_lookup(host_format("%s_by", name), &part))
            parser->lexer = next;
        else if (!allen_lookup(name, &part))
            refuse(parser, FAULT_SYNTAX, host_format("unknown relation \"%s\" in pattern", name),
                   relation_hint(&parser->lexer, a));
        relations |= part;
        lexer_take(&parser->lexer);
    } while (lexer_accept(&parser->lexer, "|"));
    return relations;
}

static void parse_range(Parser *parser, BoundKind kind, Range *range)
{
    const char *name = bound_names[kind];
    bool between = lexer_accept(&parser->lexer, "between");
    bool at_least = between || lexer_accept(&parser->lexer, ">=");
    if (at_least)
        range->min = max64(range->min, parse_duration(parser, name, kind == BOUND_LAG));
    if (between)
        expect(parser, "and", "Write it like: gap between '1 min' and '5 min'.");
    if (!at_least && !lexer_accept(&parser->lexer, "<="))
        lexer_fail(&parser->lexer, "\">=\", \"<=\" or \"between\"", "Bounds include their limits.");
    if (between || !at_least)
        range->max = min64(range->max, parse_duration(parser, name, kind == BOUND_LAG));
}

/* The host parses what is between the parentheses. */
static void parse_where(Parser *parser, Clause *clause)
{
    Lexer *lexer = &parser->lexer;
    const int start = lexer->token.offset + 1;
    int depth = 0;
    expect(parser, "(", WHERE_HINT);
    for (; depth > 0 || !lexer_sees(lexer, ")"); lexer_take(lexer)) {
        depth += lexer_sees(lexer, "(") - lexer_sees(lexer, ")");
        if (lexer->token.kind == TOKEN_END)
            lexer_fail(lexer, "\")\"", WHERE_HINT);
        lexer_pass_dollar_quotes(lexer);
    }
    char *text = host_format("%.*s", lexer->token.offset - start, lexer->source + start);
    clause->where = clause->where ? host_format("(%s) AND (%s)", clause->where, text) : text;
    lexer_take(lexer);
}

static bool parse_bound(Parser *parser, Clause *clause)
{
    if (lexer_accept(&parser->lexer, "where")) {
        parse_where(parser, clause);
        return true;
    }
    for (BoundKind kind = 0; kind < BOUND_COUNT; kind++) {
        if (lexer_accept(&parser->lexer, bound_names[kind])) {
            parse_range(parser, kind, &clause->bounds[kind]);
            return true;
        }
    }
    if (!lexer_accept(&parser->lexer, "tolerance"))
        return parse_within(parser, &parser->pattern->within);
    clause->tolerance = parse_duration(parser, "tolerance", false);
    return true;
}

static Event *parse_first_operand(Parser *parser)
{
    bool negated = lexer_accept(&parser->lexer, "no");
    if (negated && lexer_sees(&parser->lexer, "("))
        refuse(parser, FAULT_UNSUPPORTED, "\"no\" applies to a process, not to an expression",
               VIEW_HINT);
    Event *operand = parse_primary(parser);
    operand->negated = negated;
    return operand;
}

static void parse_clause(Parser *parser, Event *a)
{
    Allen relations = parse_relations(parser, a);
    Pick pick = lexer_accept(&parser->lexer, "first")  ? PICK_FIRST
                : lexer_accept(&parser->lexer, "last") ? PICK_LAST
                                                       : PICK_ALL;
    if (pick != PICK_ALL && lexer_sees(&parser->lexer, "("))
        refuse(parser, FAULT_UNSUPPORTED,
               "\"first\" and \"last\" apply to a process, not to an expression", VIEW_HINT);
    Clause *clause = pattern_add_clause(parser->pattern, a, relations, parse_primary(parser));
    clause->pick = pick;
    while (parse_bound(parser, clause))
        host_check_interrupts();
}

static void expect_end(Parser *parser, const char *expected, const char *hint)
{
    static const char *const words[] = {"and",       "gap",    "overlap", "lag",
                                        "tolerance", "within", "valid",   "where"};
    skip_final_semicolon(parser);
    if (parser->lexer.token.kind == TOKEN_END)
        return;
    Suggestion suggestion = {.wanted = parser->lexer.token.text};
    bool is_word = parser->lexer.token.kind == TOKEN_WORD;
    Allen relations;
    bool is_relation = allen_lookup(suggestion.wanted, &relations);
    for (int i = 0; i < LENGTH_OF(words) && !is_relation; i++)
        suggestion_offer(&suggestion, words[i]);
    if (is_word && !is_relation && !suggestion.best && lexer_is_plain_name(suggestion.wanted) &&
        lexer_after(parser->lexer).token.kind == TOKEN_END)
        hint = "A name with a blank in it needs double quotes.";
    lexer_fail(&parser->lexer, expected,
               suggestion.distance > 0 ? suggestion_hint(&suggestion, hint) : hint);
}

static bool accept_conjunction(Lexer *lexer)
{
    bool has_comma = lexer_accept(lexer, ",");
    return lexer_accept(lexer, "and") || has_comma;
}

static const char *expression_end_hint(const Lexer *lexer)
{
    Lexer next = lexer_after(*lexer);
    if (!lexer_sees(lexer, "and"))
        return "In a clause, an expression needs parentheses: (a ; b) overlaps c.";
    return lexer_sees(&next, "not") || lexer_sees(&next, "no") ? DIFFERENCE_HINT
           : lexer_sees(&next, "then")
               ? THEN_HINT
               : "For both at once, write: a intersects b. For both at any times, write: a & b.";
}

void pattern_parse(Pattern *pattern, const char *text)
{
    if (strlen(text) > MAX_PATTERN_BYTES)
        RAISE(FAULT_LIMIT, host_format("pattern is longer than %d bytes", MAX_PATTERN_BYTES),
              .hint = "Split the spec: a view made by predrel.create_view can feed another one.");
    Parser parser = {.pattern = pattern};
    Lexer *lexer = &parser.lexer;
    pattern->text = text;
    lexer_start(lexer, text);

    Event *first = parse_first_operand(&parser);
    bool is_clause = first->negated ||
                     (lexer->token.kind == TOKEN_WORD && lexer_is_plain_name(lexer->token.text));
    if (!is_clause) {
        /* A lone name stays bare, so that relation rows can speak of the same slot. */
        bool lone = first->bare;
        pattern->expression = parse_expression(&parser, first);
        first->bare = lone && pattern->expression == first;
        expect_end(&parser, "\";\", \"&\", \"|\", \"within\" or the end",
                   expression_end_hint(lexer));
        return;
    }
    parse_clause(&parser, first);
    while (accept_conjunction(lexer))
        parse_clause(&parser, parse_first_operand(&parser));
    expect_end(&parser, "a bound, \"and\" or the end",
               lexer_sees(lexer, "or") ? OR_HINT
               : lexer_sees(lexer, "then")
                   ? THEN_HINT
                   : "Join clauses with \"and\". In a clause, an expression needs parentheses.");
}
