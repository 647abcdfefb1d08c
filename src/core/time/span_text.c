#include "core/time/span_text.h"

#include "core/base/typed_text.h"

/* Range literals put their timestamps in double quotes. */
static char *unquote(char *text)
{
    text = typed_trim(text);
    size_t length = strlen(text);
    if (length < 2 || text[0] != '"' || text[length - 1] != '"')
        return text;
    text[length - 1] = '\0';
    return typed_trim(text + 1);
}

static const char *split_bound(char *text, BoundText *bound)
{
    char *dots = strstr(text, "..");
    if (dots) {
        if (strstr(dots + 1, ".."))
            return "A bound has one \"..\" at most.";
        *dots = '\0';
    }
    bound->earliest = unquote(text);
    bound->latest = dots ? unquote(dots + 2) : bound->earliest;
    return *bound->earliest && *bound->latest ? NULL : "A timestamp is missing.";
}

int span_text_count_commas(const char *literal)
{
    int count = 0;
    for (; *literal; literal++)
        count += *literal == ',';
    return count;
}

const char *span_text_split(const char *literal, int comma, SpanText *parts)
{
    char *text = typed_trim(host_format("%s", literal));
    size_t length = strlen(text);
    bool closed = length > 0 && (text[length - 1] == ')' || text[length - 1] == ']');

    parts->is_period = text[0] == '[' || text[0] == '(';
    if (!parts->is_period)
        return closed ? "The opening \"[\" is missing." : split_bound(text, &parts->start);
    if (text[0] != '[' || text[length - 1] != ')')
        return "A period is half open: it begins with \"[\" and ends with \")\".";
    text[length - 1] = '\0';

    char *separator = strchr(text, ',');
    for (int i = 0; separator && i < comma; i++)
        separator = strchr(separator + 1, ',');
    if (!separator)
        return "The comma between start and end is missing.";
    *separator = '\0';
    if (*typed_trim(separator + 1) == '\0')
        return "The end is missing. It is \"infinity\" if the period never ends, and \"T .. "
               "infinity\" if it has not ended by T.";
    const char *problem = split_bound(text + 1, &parts->start);
    return problem ? problem : split_bound(separator + 1, &parts->end);
}
