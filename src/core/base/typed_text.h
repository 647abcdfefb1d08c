/* What word processors, web pages and chats leave in pasted text. */
#pragma once

#include <ctype.h>
#include <string.h>

#include "core/base/host.h"

/* Unicode's white space, and the characters that have no width and join nothing. */
static inline bool is_blank(uint32_t c)
{
    return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85 || c == 0xA0 || c == 0x1680 ||
           c == 0x180E || (c >= 0x2000 && c <= 0x200B) || c == 0x200E || c == 0x200F ||
           (c >= 0x2028 && c <= 0x202F) || c == 0x205F || c == 0x2060 || c == 0x3000 || c == 0xFEFF;
}

static inline bool is_curly_quote(uint32_t c)
{
    return c >= 0x2018 && c <= 0x201F;
}

/* A copy, with a space for each blank, and none at its ends. */
static inline char *typed_with_plain_blanks(const char *text)
{
    char *plain = host_alloc(strlen(text) + 1);
    size_t size = 0;
    for (uint32_t c; *text;) {
        int length = host_character(text, &c);
        if (!is_blank(c))
            memcpy(plain + size, text, length);
        else if (size > 0)
            plain[size] = ' ';
        size += !is_blank(c) ? length : size > 0;
        text += length;
    }
    while (size > 0 && plain[size - 1] == ' ')
        plain[--size] = '\0';
    return plain;
}

/* In place. */
static inline char *typed_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* For text that PostgreSQL parses, and has refused: a hint if it has such a character, or NULL. */
static inline const char *typed_character_hint(const char *text)
{
    for (uint32_t c; *text;) {
        text += host_character(text, &c);
        if (is_curly_quote(c))
            return "It has curly quotes. Type straight ones: ' and \".";
        if (is_blank(c) && c > ' ')
            return host_format("It has the invisible character U+%04X. Type a plain space instead.",
                               c);
    }
    return NULL;
}
