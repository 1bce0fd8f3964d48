#include "policies/words.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_GUESS 64
#define BLANKS " \t\r\n"

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *typed, const char *known)
{
    size_t length = strlen(typed), row[LONGEST_GUESS + 1] = {0};
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *known != '\0'; known++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed =
                diagonal + (tolower((unsigned char)typed[i - 1]) != tolower((unsigned char)*known));
            diagonal = row[i];
            row[i] = smaller(changed, smaller(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

void guess_consider(struct guess *guess, const char *known)
{
    size_t length = strlen(guess->typed);
    if (length > LONGEST_GUESS)
        return;
    size_t distance = edit_distance(guess->typed, known);
    int near = distance <= (length + 2) / 3 || (length >= 4 && strcasestr(known, guess->typed));
    if (near && (guess->best == NULL || distance < guess->distance)) {
        guess->best = known;
        guess->distance = distance;
    }
}

void words_append(char *text, size_t size, const char *format, ...)
{
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

char *words_trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]) != NULL;)
        text[--length] = '\0';
    return text;
}
