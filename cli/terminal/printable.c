#include "printable.h"

#include <limits.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

static const char dots[] = "...";

static bool changes_direction(wchar_t character)
{
    return wcschr(L"\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069",
                  character) != NULL;
}

/* Appends the first character, moves `*text` past it, and returns its width. */
static size_t append_character(struct buffer *out, const char **text)
{
    wchar_t character = 0;
    size_t available = strnlen(*text, MB_LEN_MAX);
    size_t length = mbrtowc(&character, *text, available, &(mbstate_t){0});
    size_t size_before = out->size;
    if (length > available) {
        buffer_printf(out, "\\x%02x", (uint8_t)(*text)[0]);
        *text += 1;
        return out->size - size_before;
    }
    const char *start = *text;
    *text += length;
    if (wcwidth(character) >= 0 && !changes_direction(character)) {
        buffer_append(out, BYTES_OF(start, length));
        return (size_t)wcwidth(character);
    }
    if (character == L'\n' || character == L'\t') {
        buffer_append_text(out, character == L'\n' ? "\\n" : "\\t");
    } else {
        buffer_printf(out, length == 1 ? "\\x%02x" : "\\u%04x", (unsigned)character);
    }
    return out->size - size_before;
}

size_t printable_append(struct buffer *out, const char *text, size_t max_width)
{
    /* The API's text is UTF-8 whatever the user's locale. Without this one, all but ASCII is
     * escaped. */
    static locale_t utf8;
    if (utf8 == (locale_t)0) {
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    }
    locale_t previous = uselocale(utf8);
    size_t width = 0;
    size_t width_at_cut = 0;
    size_t size_at_cut = out->size;
    while (*text != '\0' && width <= max_width) {
        width += append_character(out, &text);
        if (width + strlen(dots) <= max_width) {
            width_at_cut = width;
            size_at_cut = out->size;
        }
    }
    uselocale(previous);
    if (width <= max_width) {
        return width;
    }
    out->size = size_at_cut;
    buffer_append_text(out, dots);
    return width_at_cut + strlen(dots);
}
