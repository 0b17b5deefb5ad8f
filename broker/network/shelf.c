#include "shelf.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/store.h"

const struct map *shelf_folder(const struct shelf *shelf, const char *folder)
{
    static const struct map empty;
    const struct map *records = map_get(&shelf->folders, folder);
    return records != NULL ? records : &empty;
}

const void *shelf_get(const struct shelf *shelf, const char *folder, const char *name)
{
    return map_get(shelf_folder(shelf, folder), name);
}

const void *shelf_remember(struct shelf *shelf, const char *folder, const char *name,
                           const void *record)
{
    struct map *records = map_get(&shelf->folders, folder);
    if (records == NULL) {
        records = NEW(struct map);
        map_put(&shelf->folders, folder, records);
    }
    void *old = map_get(records, name);
    void *copy = message_copy(shelf->type(), record);
    map_put(records, name, copy);
    free(old);
    return copy;
}

/* The format is one of redis_keys_network.h's. */
static char *key_of(const struct shelf *shelf, const char *path)
{
    int prefix_length = (int)strcspn(shelf->key_format, "%");
    return text_format("%.*s%s", prefix_length, shelf->key_format, path);
}

const void *shelf_put(struct shelf *shelf, const char *folder, const char *name, const void *record)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_FREE char *key = key_of(shelf, path);
    store_put(shelf->type(), record, 0, "%s", key);
    store_write_words("SADD", shelf->set, path, NULL);
    return shelf_remember(shelf, folder, name, record);
}

void shelf_remove(struct shelf *shelf, const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_FREE char *key = key_of(shelf, path);
    store_write_words("DEL", key, NULL);
    store_write_words("SREM", shelf->set, path, NULL);
    struct map *records = map_get(&shelf->folders, folder);
    if (records != NULL) {
        free(map_remove(records, name));
    }
}
