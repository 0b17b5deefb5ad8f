#include "challenge.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

static bool begins_with_word(const char *text, const char *word, const char *endings)
{
    return strcspn(text, endings) == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

bool challenge_is(const char *header, const char *scheme)
{
    return begins_with_word(header, scheme, " ");
}

/* Returns what follows the value. */
static const char *read_value(const char *text, struct buffer *value)
{
    if (*text != '"') {
        size_t length = strcspn(text, ", ");
        buffer_append(value, BYTES_OF(text, length));
        return text + length;
    }
    for (text++; *text != '\0' && *text != '"'; text++) {
        text += text[0] == '\\' && text[1] != '\0';
        buffer_append(value, BYTES_OF(text, 1));
    }
    return text + (*text == '"');
}

char *challenge_parameter(const char *header, const char *name)
{
    const char *rest = header + strcspn(header, " ");
    for (const char *equals = NULL; (equals = strchr(rest, '=')) != NULL;) {
        bool is_wanted = begins_with_word(rest + strspn(rest, ", "), name, "= ");
        AUTO_BUFFER value = {0};
        rest = read_value(equals + 1, &value);
        if (is_wanted) {
            return text_copy(buffer_text(&value));
        }
    }
    return NULL;
}
