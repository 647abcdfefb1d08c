#include "pattern/lexer.h"

#include "vector.h"

static const char *const reserved_words[] = {"and", "no", "first", "last", "valid", "within"};

static bool is_word_byte(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           (c & 0x80);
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
    for (const char *c = name; *c; c++)
        if (!is_word_byte(*c))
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
    int start = lexer->next_offset + (int)strspn(source + lexer->next_offset, " \t\n\r\f\v");
    int end = start;
    Token token = {.kind = TOKEN_END, .text = "", .offset = start};

    if (source[start] == '"' || source[start] == '\'') {
        token.kind = source[start] == '"' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
        end = scan_quoted(source, start, &token.text);
    } else if (source[start] != '\0') {
        token.kind = is_word_byte(source[end++]) ? TOKEN_WORD : TOKEN_SYMBOL;
        while (token.kind == TOKEN_WORD && is_word_byte(source[end]))
            end++;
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

bool lexer_accept(Lexer *lexer, const char *text)
{
    if (!lexer_sees(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

void lexer_fail(const Lexer *lexer, const char *expected, const char *hint)
{
    if (lexer_sees(lexer, "-") || lexer_sees(lexer, "."))
        hint = "A name with such a character in it needs double quotes.";
    RAISE(FAULT_SYNTAX,
          lexer->token.kind == TOKEN_END
              ? "syntax error at end of pattern"
              : host_format("syntax error in pattern at \"%s\"", lexer->token.text),
          .detail = host_format("Expected %s.", expected), .hint = hint, .source = lexer->source,
          .offset = lexer->token.offset);
}
