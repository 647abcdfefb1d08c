/* The names of relations. */
#include "core/time/allen.h"

#include "core/base/suggest.h"
#include "core/base/typed_text.h"
#include "core/base/vector.h"

typedef struct RelationName {
    const char *name;
    Allen set;
    const char *letters; /* its short name, or NULL */
} RelationName;

/* The first 13 are in bit order; the sets that follow go from large to small. */
static const RelationName names[] = {
    {"precedes", ALLEN_PRECEDES, "p"},
    {"preceded_by", ALLEN_PRECEDED_BY, "pb"},
    {"meets", ALLEN_MEETS, "m"},
    {"met_by", ALLEN_MET_BY, "mb"},
    {"overlaps", ALLEN_OVERLAPS, "o"},
    {"overlapped_by", ALLEN_OVERLAPPED_BY, "ob"},
    {"starts", ALLEN_STARTS, "s"},
    {"started_by", ALLEN_STARTED_BY, "sb"},
    {"during", ALLEN_DURING, "cb"},
    {"contains", ALLEN_CONTAINS, "c"},
    {"finishes", ALLEN_FINISHES, "f"},
    {"finished_by", ALLEN_FINISHED_BY, "fb"},
    {"equals", ALLEN_EQUALS, "q"},
    {"any", ALLEN_ANY},
    {"intersects", ALLEN_INTERSECTS},
    {"disjoint", ALLEN_DISJOINT},
    {"covers", ALLEN_COVERS},
    {"covered_by", ALLEN_COVERED_BY},
    {"none", ALLEN_NONE},
    {"before", ALLEN_PRECEDES},
    {"after", ALLEN_PRECEDED_BY},
    {"contained_by", ALLEN_DURING},
};

/* Letter case is free, and a run of blanks does for an underscore. */
static bool spells(const char *text, const char *name)
{
    for (; *name; name++) {
        if (*name == '_' && isspace((unsigned char)*text)) {
            while (isspace((unsigned char)*text))
                text++;
        } else if (*text == *name || (*name != '_' && *text == *name - 'a' + 'A'))
            text++;
        else
            return false;
    }
    return *text == '\0';
}

bool allen_lookup(const char *name, Allen *set)
{
    for (int i = 0; i < LENGTH_OF(names); i++) {
        if (spells(name, names[i].name) || (names[i].letters && spells(name, names[i].letters))) {
            *set = names[i].set;
            return true;
        }
    }
    return false;
}

const char *allen_hint(const char *unknown_name)
{
    Suggestion suggestion = {.wanted = unknown_name};
    for (int i = 0; i < LENGTH_OF(names); i++)
        suggestion_offer(&suggestion, names[i].name);
    return suggestion_hint(&suggestion,
                           "The relations are precedes, meets, overlaps, starts, during, finishes, "
                           "their converses and equals; the sets are intersects, disjoint, covers, "
                           "covered_by, any and none. Join several with \"|\".");
}

const Fault *allen_parse(const char *literal, Allen *set)
{
    *set = ALLEN_NONE;
    for (char *name = typed_with_plain_blanks(literal), *next; name; name = next) {
        char *end = name + strcspn(name, "|");
        next = *end ? end + 1 : NULL;
        *end = '\0';
        name = typed_trim(name);

        Allen part;
        if (!allen_lookup(name, &part)) {
            Fault *fault = NEW(Fault);
            *fault = (Fault){FAULT_LITERAL,
                             host_format("invalid input syntax for type allen: \"%s\"", literal),
                             .detail = *name ? host_format("There is no relation \"%s\".", name)
                                             : "A relation name is missing.",
                             .hint = allen_hint(name)};
            return fault;
        }
        *set |= part;
        host_check_interrupts();
    }
    return NULL;
}

static char *append_name(char *text, const char *name)
{
    return text ? host_format("%s|%s", text, name) : host_format("%s", name);
}

static char *append_relations(char *text, Allen set)
{
    for (int i = 0; i < ALLEN_COUNT; i++)
        if (set & names[i].set)
            text = append_name(text, names[i].name);
    return text ? text : append_name(NULL, "none");
}

char *allen_print(Allen set)
{
    return append_relations(NULL, set);
}

char *allen_print_briefly(Allen set)
{
    char *text = NULL;
    for (const RelationName *named = &names[ALLEN_COUNT]; named->set != ALLEN_NONE; named++) {
        if ((set & named->set) == named->set) {
            text = append_name(text, named->name);
            set &= (Allen)~named->set;
        }
    }
    return append_relations(text, set);
}
