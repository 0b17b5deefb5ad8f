#include "filters.h"

#include <string.h>

#include "common/core/text.h"
#include "views.h"
#include "web/json.h"

bool e2b_parse_states(const char *list, uint64_t *states, struct error *err)
{
    AUTO_FREE char *names = text_copy(list);
    char *rest = names;
    for (const char *name = NULL; (name = strsep(&rest, ",")) != NULL;) {
        if (text_equal(name, "running")) {
            *states |= E2B_RUNNING;
        } else if (text_equal(name, "paused")) {
            *states |= E2B_PAUSED;
        } else if (!text_is_empty(name)) {
            return error_invalid(err, "state", "state must be running or paused, not '%.64s'",
                                 name);
        }
    }
    return true;
}

/* A caller who writes the query by hand encodes less often, so a stray % stands for itself. */
static char *decode_twice(const char *text)
{
    char *once = url_decode(bytes_of_text(text), true);
    if (once == NULL) {
        return text_copy(text);
    }
    char *twice = url_decode(bytes_of_text(once), false);
    if (twice == NULL) {
        return once;
    }
    free(once);
    return twice;
}

bool e2b_parse_metadata(const char *pairs, json_t *metadata, struct error *err)
{
    AUTO_FREE char *copy = text_copy(pairs);
    char *rest = copy;
    for (char *pair = NULL; (pair = strsep(&rest, "&")) != NULL;) {
        if (text_is_empty(pair)) {
            continue;
        }
        AUTO_FREE char *key = decode_twice(strsep(&pair, "="));
        if (pair == NULL) {
            return error_invalid(err, "metadata", "metadata must be KEY=VALUE pairs joined by &");
        }
        AUTO_FREE char *value = decode_twice(pair);
        json_object_set_new_nocheck(metadata, key, json_of_text(value));
    }
    return true;
}
