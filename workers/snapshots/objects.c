#include "objects.h"

#include <inttypes.h>

#include "common/core/text.h"

bool objects_check_description(const struct snapshot_description *description, struct error *err)
{
    if (description->format != SNAPSHOT_FORMAT) {
        return error_set(err, ERR_SNAPSHOT_INCOMPATIBLE,
                         "it has format %" PRIu64 ", and this release reads format %d",
                         description->format, SNAPSHOT_FORMAT);
    }
    bool sound = description->bases.count == BASE_COUNT;
    for (size_t i = 0; sound && i < BASE_COUNT; i++) {
        const struct snapshot_base *base = &description->bases.items[i];
        sound =
            text_equal(base->role, vmm_file_name(base_files[i])) && digest_is_valid(base->digest);
    }
    return sound || error_set(err, ERR_SNAPSHOT_DAMAGED, "its description does not name its bases");
}

bool objects_check_key(const struct snapshot_access *access, struct error *err)
{
    return access->key.size == SNAPSHOT_KEY_SIZE ||
           error_invalid(err, "key", "a snapshot's key has %d bytes", SNAPSHOT_KEY_SIZE);
}

const struct blob_grant *object_grant(const struct snapshot_description *description,
                                      const struct snapshot_access *access, size_t object)
{
    if (object == OBJECT_OWN) {
        return text_is_empty(access->grant.url) ? NULL : &access->grant;
    }
    for (size_t i = 0; i < access->bases.count; i++) {
        if (text_equal(access->bases.items[i].object, description->bases.items[object].object)) {
            return &access->bases.items[i].grant;
        }
    }
    return NULL;
}

struct archive object_archive(const struct snapshot_description *description,
                              const struct snapshot_access *access, size_t object,
                              const char *folder)
{
    if (object == OBJECT_OWN) {
        return (struct archive){
            access->key, description->id, folder, {part_files, PART_FILE_COUNT}};
    }
    /* Snapshots with different keys share a base, so its secret is its digest. */
    const struct snapshot_base *base = &description->bases.items[object];
    return (struct archive){bytes_of_text(base->digest), base->object, folder, {&base->role, 1}};
}
