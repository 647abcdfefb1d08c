#include "core/pattern/lexer.h"

#include "core/base/typed_text.h"
#include "core/base/vector.h"

static const char *const reserved_words[] = {"and", "no", "first", "last", "valid", "within"};

/* The length of the word that `text` begins with. An apostrophe can be curly inside one. */
static int word_length(const char *text)
{
    int length = 0;
    for (uint32_t c; text[length];) {
        int size = host_character(text + length, &c);
        bool is_letter = c > 127
                             ? !is_blank(c) && (!is_curly_quote(c) || (length > 0 && c == 0x2019))
                             : (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                                   (c >= '0' && c <= '9') || c == '_';
        if (!is_letter)
            break;
        length += size;
    }
    return length;
}

/* Passes over blanks, and over comments as SQL has them. */
static int skip_blanks(const char *source, int at)
{
    for (int depth = 0, opening = at;;) {
        uint32_t c;
        int size = host_character(source + at, &c);
        if (c == '\0' && depth > 0)
            RAISE(FAULT_SYNTAX, "unterminated comment in pattern", .hint = "Close it with */.",
                  .source = source, .offset = opening);
        if (strncmp(source + at, "/*", 2) == 0 ||
            (depth > 0 && strncmp(source + at, "*/", 2) == 0)) {
            opening = depth == 0 ? at : opening;
            depth += c == '/' ? 1 : -1;
            at += 2;
        } else if (depth == 0 && strncmp(source + at, "--", 2) == 0)
            at += (int)strcspn(source + at, "\r\n");
        else if (depth > 0 || is_blank(c))
            at += size;
        else
            return at;
    }
}

static bool is_keyword(const char *word, const char *keyword)
{
    for (; *keyword; word++, keyword++)
        if (*word != *keyword && !(*word >= 'A' && *word <= 'Z' && *word - 'A' + 'a' == *keyword))
            return false;
    return *word == '\0';
}

bool lexer_is_plain_name(const char *name)
{
    if (name[word_length(name)] != '\0')
        return false;
    for (int i = 0; i < LENGTH_OF(reserved_words); i++)
        if (is_keyword(name, reserved_words[i]))
            return false;
    return *name != '\0';
}

/* A doubled quote stands for one. Returns the offset after the closing quote. */
static int scan_quoted(const char *source, int opening, const char **content)
{
    char quote = source[opening];
    VECTOR(char) text = {0};
    int at = opening + 1;
    for (; source[at] != quote || source[at + 1] == quote; at += source[at] == quote ? 2 : 1) {
        if (source[at] == '\0')
            RAISE(FAULT_SYNTAX, "unterminated quotes in pattern",
                  .hint = host_format("Close them with %c.", quote), .source = source,
                  .offset = opening);
        PUSH(text) = source[at];
    }
    PUSH(text) = '\0';
    *content = text.items;
    return at + 1;
}

Token lexer_take(Lexer *lexer)
{
    Token taken = lexer->token;
    const char *source = lexer->source;
    int start = skip_blanks(source, lexer->next_offset);
    int end = start;
    Token token = {.kind = TOKEN_END, .text = "", .offset = start};

    if (source[start] == '"' || source[start] == '\'') {
        token.kind = source[start] == '"' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
        end = scan_quoted(source, start, &token.text);
    } else if (source[start] != '\0') {
        int length = word_length(source + start);
        token.kind = length > 0 ? TOKEN_WORD : TOKEN_SYMBOL;
        end += length > 0 ? length : host_character(source + start, &(uint32_t){0});
        if (strchr("<>", source[start]) && source[end] == '=')
            end++;
        token.text = host_format("%.*s", end - start, source + start);
    }
    lexer->token = token;
    lexer->next_offset = end;
    return taken;
}

void lexer_start(Lexer *lexer, const char *source)
{
    *lexer = (Lexer){.source = source};
    lexer_take(lexer);
}

bool lexer_sees(const Lexer *lexer, const char *text)
{
    return (lexer->token.kind == TOKEN_WORD || lexer->token.kind == TOKEN_SYMBOL) &&
           is_keyword(lexer->token.text, text);
}

void lexer_pass_dollar_quotes(Lexer *lexer)
{
    const char *opening = lexer->source + lexer->token.offset;
    const int length = lexer_sees(lexer, "$") ? word_length(opening + 1) + 2 : 0;
    const char *closing = length > 0 && opening[length - 1] == '$'
                              ? strstr(opening + length, host_format("%.*s", length, opening))
                              : NULL;
    if (closing)
        lexer->next_offset = (int)(closing - lexer->source) + length;
}

Lexer lexer_after(Lexer lexer)
{
    lexer_take(&lexer);
    return lexer;
}

bool lexer_accept(Lexer *lexer, const char *text)
{
    if (!lexer_sees(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

void lexer_fail(const Lexer *lexer, const char *expected, const char *hint)
{
    const char *here = lexer->source + lexer->token.offset;
    bool is_inside_name =
        lexer->token.offset > 0 && here[-1] != ' ' && *here && word_length(here + 1) > 0;
    if (lexer->token.kind == TOKEN_SYMBOL && typed_character_hint(lexer->token.text))
        hint = typed_character_hint(lexer->token.text);
    else if (lexer_sees(lexer, ".") || (lexer_sees(lexer, "-") && is_inside_name))
        hint = "A name with such a character in it needs double quotes.";
    else if (lexer_sees(lexer, "-"))
        hint = DIFFERENCE_HINT;
    else if (lexer_sees(lexer, "+") || lexer_sees(lexer, "*"))
        hint = "For a run of any length, give the process a merge_gap, and a min_count. For "
               "exactly three, write a{3}. For three in a minute, use the formula count(a, '1 "
               "min') >= 3.";
    RAISE(FAULT_SYNTAX,
          lexer->token.kind == TOKEN_END
              ? "syntax error at end of pattern"
              : host_format("syntax error in pattern at \"%s\"", lexer->token.text),
          .detail = host_format("Expected %s.", expected), .hint = hint, .source = lexer->source,
          .offset = lexer->token.offset);
}
