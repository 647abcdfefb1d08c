/* The tokens of pattern text. */
#pragma once

#include "core/base/host.h"

#define DIFFERENCE_HINT                                                                            \
    "For an a without any b, write: no b intersects a. For the time in a but not in b, give a "    \
    "process the formula: a AND NOT b."

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_SYMBOL
} TokenKind;

typedef struct Token {
    TokenKind kind;
    const char *text; /* without quotes */
    int offset;
} Token;

typedef struct Lexer {
    const char *source;
    int next_offset;
    Token token; /* the one to be read next */
} Lexer;

void lexer_start(Lexer *lexer, const char *source);
Token lexer_take(Lexer *lexer);
/* Whether the next token is this symbol, or this word in any letter case. */
bool lexer_sees(const Lexer *lexer, const char *text);
bool lexer_accept(Lexer *lexer, const char *text);
/* If the next token opens a string in dollar quotes, it becomes all of that. */
void lexer_pass_dollar_quotes(Lexer *lexer);
/* A copy, one token further on. */
Lexer lexer_after(Lexer lexer);
/* A syntax error at the next token. */
__attribute__((noreturn)) void lexer_fail(const Lexer *lexer, const char *expected,
                                          const char *hint);

/* Whether a name needs no quotes: one word, and not a reserved one. */
bool lexer_is_plain_name(const char *name);
