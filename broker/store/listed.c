#include "store.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

/* Each format ends in its one %s. */
static char *key_of(const char *key_format, const char *id)
{
    return text_format("%.*s%s", (int)strcspn(key_format, "%"), key_format, id);
}

void store_put_listed(const char *set, const char *key_format, const char *id,
                      const struct message_type *type, const void *record)
{
    AUTO_FREE char *key = key_of(key_format, id);
    store_put(type, record, 0, "%s", key);
    store_write_words("SADD", set, id, NULL);
}

void store_erase_listed(const char *set, const char *key_format, const char *id)
{
    AUTO_FREE char *key = key_of(key_format, id);
    store_write_words("DEL", key, NULL);
    store_write_words("SREM", set, id, NULL);
}
