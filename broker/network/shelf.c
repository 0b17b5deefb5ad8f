#include "shelf.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/store.h"

struct map *shelf_folder(const struct shelf *shelf, const char *folder)
{
    static struct map empty;
    struct map *records = map_get(&shelf->folders, folder);
    return records != NULL ? records : &empty;
}

const void *shelf_get(const struct shelf *shelf, const char *folder, const char *name)
{
    return map_get(shelf_folder(shelf, folder), name);
}

const void *shelf_remember(struct shelf *shelf, const char *folder, const char *name,
                           const void *record)
{
    struct map *records = map_ensure(&shelf->folders, folder, sizeof(struct map));
    void *old = map_get(records, name);
    void *copy = message_copy(shelf->type(), record);
    map_put(records, name, copy);
    free(old);
    return copy;
}

const void *shelf_put(struct shelf *shelf, const char *folder, const char *name, const void *record)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    store_put_listed(shelf->set, shelf->key_format, path, shelf->type(), record);
    return shelf_remember(shelf, folder, name, record);
}

void shelf_remove(struct shelf *shelf, const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    store_erase_listed(shelf->set, shelf->key_format, path);
    struct map *records = map_get(&shelf->folders, folder);
    if (records != NULL) {
        free(map_remove(records, name));
    }
}
