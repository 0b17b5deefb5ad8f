#include "images.h"

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "objects.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

enum {
    /* For an image's id and its place in the tables. */
    IMAGE_OVERHEAD = 512,
};

static struct map by_id;
static struct map usages; /* of size_t, by tenant */

static size_t *usage_of(const char *tenant)
{
    return map_ensure(&usages, tenant, sizeof(size_t));
}

/* About what it takes of the broker's memory. */
static size_t size_of(const struct template_descriptor *descriptor)
{
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(template_descriptor, descriptor, &encoded);
    return IMAGE_OVERHEAD + encoded.size +
           descriptor->layers.count * sizeof(struct template_layer) +
           descriptor->config.env.count * sizeof(struct variable);
}

bool images_are_crowded(const char *tenant)
{
    return *usage_of(tenant) > IMAGES_MIB_PER_TENANT_MAX * MIB * CROWDED_PERCENT / 100;
}

static bool check_room(const char *tenant, size_t size, struct error *err)
{
    return *usage_of(tenant) + size <= IMAGES_MIB_PER_TENANT_MAX * MIB ||
           error_set(err, ERR_QUOTA,
                     "the variables, commands and lists of layers of a tenant's templates "
                     "may fill %d MiB. Delete some, and run `warren template prune`",
                     IMAGES_MIB_PER_TENANT_MAX);
}

static char *id_of(const char *tenant, const char *digest)
{
    return text_format("%s/%s", tenant, digest);
}

const struct map *images_all(void)
{
    return &by_id;
}

static struct image *find_anyones(const char *digest)
{
    MAP_FOREACH(struct image, image, &by_id) {
        if (text_equal(image->record->descriptor.digest, digest)) {
            return image;
        }
    }
    return NULL;
}

struct image *image_find(const char *tenant, const char *digest, struct error *err)
{
    AUTO_FREE char *id = tenant == NULL ? NULL : id_of(tenant, digest);
    struct image *image = id == NULL ? find_anyones(digest) : map_get(&by_id, id);
    if (image == NULL) {
        error_set(err, ERR_NO_TEMPLATE, "there is no template with the digest %s", digest);
    }
    return image;
}

static void remember(const void *stored)
{
    const struct image_record *record = stored;
    AUTO_FREE char *id = id_of(record->tenant, record->descriptor.digest);
    struct image *image = map_get(&by_id, id);
    if (image == NULL) {
        image = NEW(struct image);
        image->record = MESSAGE_COPY(image_record, record);
        map_put(&by_id, id, image);
        *usage_of(record->tenant) += size_of(&record->descriptor);
    }
    image->needed_at = clock_unix_ms();
}

bool image_add(const char *tenant, const struct template_descriptor *descriptor, struct error *err)
{
    bool is_sound = digest_is_valid(text_after(descriptor->digest, "sha256:"));
    for (size_t i = 0; i < descriptor->layers.count; i++) {
        is_sound &= object_name_is_valid(descriptor->layers.items[i].object);
    }
    if (!is_sound) {
        return error_set(err, ERR_PROTOCOL, "the worker described the template wrongly");
    }
    struct image_record record = {tenant, *descriptor};
    AUTO_FREE char *id = id_of(tenant, descriptor->digest);
    if (map_get(&by_id, id) == NULL && !check_room(tenant, size_of(descriptor), err)) {
        return false;
    }
    store_put_listed(KEY_ALL_IMAGES, KEY_IMAGE, id, image_record_type(), &record);
    remember(&record);
    return true;
}

void image_erase(struct image *image)
{
    AUTO_FREE char *id = id_of(image->record->tenant, image->record->descriptor.digest);
    store_erase_listed(KEY_ALL_IMAGES, KEY_IMAGE, id);
    map_remove(&by_id, id);
    *usage_of(image->record->tenant) -= size_of(&image->record->descriptor);
    free(image->record);
    free(image);
}

void images_load(task_fn done)
{
    store_scan(KEY_ALL_IMAGES, KEY_IMAGE, image_record_type(), remember, done);
}
