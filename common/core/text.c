#include "text.h"

#include <stdio.h>
#include <string.h>

#include "memory.h"

enum {
    DURATION_LENGTH_MAX = 24,
    DURATION_DIGITS_MAX = 9,
};

static const char digits[] = "0123456789";

char *text_copy(const char *text)
{
    return text_of_bytes(bytes_of_text(text));
}

char *text_of_bytes(struct bytes bytes)
{
    char *text = NEW_ARRAY(char, bytes.size + 1);
    if (bytes.size > 0) {
        memcpy(text, bytes.data, bytes.size);
    }
    return text;
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0) {
        abort();
    }
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void text_store(char *destination, size_t capacity, const char *text)
{
    size_t length = strnlen(text, capacity - 1);
    memmove(destination, text, length);
    destination[length] = '\0';
}

bool text_is_empty(const char *text)
{
    return text == NULL || text[0] == '\0';
}

bool text_equal(const char *left, const char *right)
{
    return strcmp(left == NULL ? "" : left, right == NULL ? "" : right) == 0;
}

const char *text_after(const char *text, const char *prefix)
{
    const char *whole = text == NULL ? "" : text;
    size_t length = strlen(prefix);
    return strncmp(whole, prefix, length) == 0 ? whole + length : NULL;
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
    if (text_is_empty(text) || text[strspn(text, digits)] != '\0') {
        return false;
    }
    uint64_t value = 0;
    for (; *text != '\0'; text++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value) || value > max) {
            return false;
        }
    }
    *number = value;
    return true;
}

static uint64_t unit_in_milliseconds(const char *unit)
{
    static const struct {
        const char *name;
        uint64_t milliseconds;
    } units[] = {{"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_equal(unit, units[i].name)) {
            return units[i].milliseconds;
        }
    }
    return 0;
}

bool text_to_duration(const char *text, uint64_t *milliseconds)
{
    size_t whole_digits = strspn(text, digits);
    const char *fraction = text + whole_digits + (text[whole_digits] == '.');
    size_t fraction_digits = strspn(fraction, digits);
    uint64_t unit = unit_in_milliseconds(fraction + fraction_digits);
    if (unit == 0 || whole_digits == 0 || whole_digits > DURATION_DIGITS_MAX ||
        (text[whole_digits] == '.' && fraction_digits == 0) || strlen(text) > DURATION_LENGTH_MAX) {
        return false;
    }
    /* From the last digit up, so that "0.1s" is exact, as it would not be in floating point. */
    uint64_t part = 0;
    for (size_t i = fraction_digits; i > 0; i--) {
        part = (part + (uint64_t)(fraction[i - 1] - '0') * unit + 9) / 10;
    }
    *milliseconds = strtoull(text, NULL, 10) * unit + part;
    return *milliseconds > 0;
}

bool text_is_one_of(const char *text, const char *const *choices)
{
    while (*choices != NULL && !text_equal(text, *choices)) {
        choices++;
    }
    return *choices != NULL;
}
