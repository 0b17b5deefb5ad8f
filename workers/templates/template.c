/* A built template's bottom layer is its VMs' root disk. So one that was built on `base` shares
 * that very file, and its pages, with `base`. The other layers are appended to a copy of the disk
 * that holds the kernel's modules. */
#include "template.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "layer.h"

enum {
    ALIGNMENT = 4096,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map loans; /* by the text of its address, as two builds may make one template */

char *template_digest(const struct template_descriptor *descriptor)
{
    struct template_descriptor rest = *descriptor;
    rest.digest = NULL;
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(template_descriptor, &rest, &encoded);
    return text_format("sha256:%s", digest_sha256(buffer_bytes(&encoded)).hex);
}

void template_lend(const struct template_descriptor *descriptor)
{
    AUTO_FREE char *key = text_format("%p", (const void *)descriptor);
    pthread_mutex_lock(&lock);
    map_put(&loans, key, (void *)descriptor);
    pthread_mutex_unlock(&lock);
}

void template_take_back(const struct template_descriptor *descriptor)
{
    AUTO_FREE char *key = text_format("%p", (const void *)descriptor);
    pthread_mutex_lock(&lock);
    map_remove(&loans, key);
    pthread_mutex_unlock(&lock);
}

static struct template_descriptor *copy_loan(const char *digest)
{
    struct template_descriptor *copy = NULL;
    pthread_mutex_lock(&lock);
    MAP_FOREACH(const struct template_descriptor, loan, &loans) {
        if (copy == NULL && text_equal(loan->digest, digest)) {
            copy = MESSAGE_COPY(template_descriptor, loan);
        }
    }
    pthread_mutex_unlock(&lock);
    return copy;
}

static bool check_descriptor(const struct template_descriptor *descriptor, const char *digest,
                             struct error *err)
{
    if (descriptor->format != TEMPLATE_FORMAT) {
        return error_set(err, ERR_UNSUPPORTED, "a later release built this template");
    }
    AUTO_FREE char *found = template_digest(descriptor);
    bool is_sound = text_equal(found, digest) && descriptor->layers.count > 0;
    for (size_t i = 0; i < descriptor->layers.count; i++) {
        is_sound &= layer_digits(&descriptor->layers.items[i]) != NULL;
    }
    return is_sound ||
           error_set(err, ERR_TEMPLATE_DAMAGED, "its descriptor does not match its digest");
}

struct template_descriptor *template_describe(const char *digest, struct error *err)
{
    AUTO_FREE struct template_descriptor *descriptor = copy_loan(digest);
    if (descriptor == NULL) {
        descriptor = object_describe_template(digest, err);
    }
    return descriptor != NULL && check_descriptor(descriptor, digest, err) ? TAKE(descriptor)
                                                                           : NULL;
}

/* ---- The disk of the modules and the upper layers ---- */

struct joining {
    const struct template_descriptor *descriptor;
    const struct image_file *modules;
    struct archive_extent parts[TEMPLATE_LAYERS_MAX]; /* the modules take the bottom layer's */
    uint64_t size;
};

static const struct template_layer *part_at(const struct joining *joining, size_t position)
{
    return position == 0 ? &joining->modules->layer : &joining->descriptor->layers.items[position];
}

/* Returns the name of its file, for free(). */
static char *lay_out(struct joining *joining)
{
    const struct template_layer_list *layers = &joining->descriptor->layers;
    AUTO_BUFFER contents = {0};
    for (size_t i = 0; i < layers->count; i++) {
        const struct template_layer *part = part_at(joining, i);
        joining->parts[i] = (struct archive_extent){joining->size, roundup(part->size, ALIGNMENT)};
        joining->size += joining->parts[i].size;
        buffer_printf(&contents, "%s\n", part->object);
    }
    return text_format("%s" SHELF_JOINED_SUFFIX, digest_sha256(buffer_bytes(&contents)).hex);
}

static bool is_sound(const void *context, int fd)
{
    const struct joining *joining = context;
    const struct template_layer_list *layers = &joining->descriptor->layers;
    bool has_all = lseek(fd, 0, SEEK_END) == (off_t)joining->size;
    for (size_t i = 0; has_all && i < layers->count; i++) {
        has_all = layer_lies_at(part_at(joining, i), fd, joining->parts[i].offset);
    }
    return has_all;
}

static bool write_at_end(void *context, struct bytes bytes, struct error *err)
{
    return file_write_all(*(const int *)context, bytes, err);
}

/* A reflink where the file system has them. */
static bool copy_part(const char *path, int to, uint64_t offset, struct error *err)
{
    AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (from < 0 || fstat(from, &status) != 0 || lseek(to, (off_t)offset, SEEK_SET) < 0) {
        return error_system(err, errno, "cannot copy %s", path);
    }
    off_t done = 0;
    while (copy_file_range(from, &done, to, NULL, (size_t)(status.st_size - done), 0) > 0) {
    }
    return layer_pour(from, (uint64_t)done, (uint64_t)(status.st_size - done),
                      (struct sink){write_at_end, &to}, err);
}

static bool join(const struct joining *joining, const char *name, struct error *err)
{
    const struct template_descriptor *descriptor = joining->descriptor;
    AUTO_SHELF_DRAFT draft = NO_SHELF_DRAFT;
    if (!shelf_draft_open(&draft, err) || !shelf_draft_extend(&draft, joining->size, err) ||
        !copy_part(joining->modules->path, draft.fd, 0, err)) {
        return false;
    }
    struct object_right right = {.template_digest = descriptor->digest};
    for (size_t i = 1; i < descriptor->layers.count; i++) {
        __attribute__((cleanup(shelf_release))) struct holds holds = {0};
        AUTO_FREE char *path = layer_obtain(&descriptor->layers.items[i], right, &holds, err);
        if (path == NULL || !copy_part(path, draft.fd, joining->parts[i].offset, err)) {
            return false;
        }
    }
    if (ftruncate(draft.fd, (off_t)joining->size) != 0) {
        return error_system(err, errno, "cannot write %s", draft.path);
    }
    return shelf_draft_commit(&draft, name, err);
}

static bool obtain_system(struct joining *joining, struct template_files *files, struct error *err)
{
    AUTO_FREE char *name = lay_out(joining);
    shelf_hold(&files->holds, name);
    files->system = shelf_path(name);
    return shelf_has(name, is_sound, joining, err) ||
           (err->code == ERR_NO_PATH && join(joining, name, err));
}

/* ---- Opening ---- */

static bool open_built(const char *digest, struct template_files *files, struct error *err)
{
    AUTO_FREE struct template_descriptor *descriptor = template_describe(digest, err);
    if (descriptor == NULL || !image_open_named("base", &files->stock, err)) {
        return false;
    }
    struct object_right right = {.template_digest = digest};
    files->root = layer_obtain(&descriptor->layers.items[0], right, &files->holds, err);
    if (files->root == NULL) {
        return false;
    }
    struct joining joining = {.descriptor = descriptor, .modules = &files->stock.system};
    struct guest_template description = {.config = descriptor->config};
    if (descriptor->layers.count == 1) {
        files->system = text_copy(files->stock.system.path);
    } else if (obtain_system(&joining, files, err)) {
        description.parts = (struct archive_extent_list){joining.parts, descriptor->layers.count};
    } else {
        return false;
    }
    files->description = MESSAGE_COPY(guest_template, &description);
    return true;
}

bool template_open(const char *digest, struct template_files *files, struct error *err)
{
    if (!image_open(digest, &files->stock, err)) {
        if (!image_is_absent(digest)) {
            return false;
        }
        return open_built(digest, files, err) || error_wrap(err, "the template %.19s", digest);
    }
    files->root = text_copy(files->stock.root.path);
    files->system = text_copy(files->stock.system.path);
    if (files->stock.has_config) {
        struct guest_template description = {.config = *files->stock.config};
        files->description = MESSAGE_COPY(guest_template, &description);
    }
    return true;
}

void template_close(struct template_files *files)
{
    image_close(&files->stock);
    free(TAKE(files->root));
    free(TAKE(files->system));
    free(TAKE(files->description));
    shelf_release(&files->holds);
}
