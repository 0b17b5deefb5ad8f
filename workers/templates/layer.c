#include "layer.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "boots/image.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

enum {
    READ_SIZE = MIB,
    ROOM_STEP_MAX = 64 * MIB,
};

const char *layer_digits(const struct template_layer *layer)
{
    const char *digits = text_after(layer->object, LAYER_PREFIX);
    digits = digits != NULL ? digits : text_after(layer->object, STOCK_PREFIX);
    return digest_is_valid(digits) && layer->size > 0 ? digits : NULL;
}

bool layer_pour(int fd, uint64_t offset, uint64_t size, struct sink sink, struct error *err)
{
    AUTO_FREE uint8_t *chunk = NEW_ARRAY(uint8_t, READ_SIZE);
    for (uint64_t done = 0; done < size;) {
        ssize_t count = pread(fd, chunk, MIN(size - done, READ_SIZE), (off_t)(offset + done));
        if (count <= 0) {
            return error_system(err, count < 0 ? errno : ENODATA, "cannot read a layer");
        }
        if (!sink.write(sink.context, BYTES_OF(chunk, (size_t)count), err)) {
            return false;
        }
        done += (uint64_t)count;
    }
    return true;
}

struct intake {
    struct hasher *hasher;
    struct shelf_draft *draft; /* NULL: the bytes are only hashed */
    uint64_t size;
    uint64_t taken;
};

/* The size may be a guest's mere claim, so room is made only a little ahead of the bytes. */
static bool keep(const struct intake *intake, struct bytes bytes, struct error *err)
{
    struct shelf_draft *draft = intake->draft;
    uint64_t wanted = MIN(intake->taken + MIN(intake->taken, ROOM_STEP_MAX), intake->size);
    return (intake->taken <= draft->room || shelf_draft_extend(draft, wanted - draft->room, err)) &&
           file_write_all(draft->fd, bytes, err);
}

static bool take(void *context, struct bytes bytes, struct error *err)
{
    struct intake *intake = context;
    if (bytes.size > intake->size - intake->taken) {
        return error_set(err, ERR_TEMPLATE_DAMAGED, "a layer is longer than it should be");
    }
    intake->taken += bytes.size;
    hasher_add(intake->hasher, bytes);
    return intake->draft == NULL || keep(intake, bytes, err);
}

static struct digest end_intake(struct intake *intake)
{
    struct digest digest = hasher_finish(intake->hasher);
    hasher_free(intake->hasher);
    return digest;
}

bool layer_lies_at(const struct template_layer *layer, int fd, uint64_t offset)
{
    struct intake intake = {.hasher = hasher_new(), .size = layer->size};
    struct error ignored;
    layer_pour(fd, offset, layer->size, (struct sink){take, &intake}, &ignored);
    return text_equal(end_intake(&intake).hex, layer_digits(layer));
}

bool layer_admit(uint64_t size, produce_fn produce, void *context, struct holds *holds,
                 struct digest *digest, struct error *err)
{
    AUTO_SHELF_DRAFT draft = NO_SHELF_DRAFT;
    if (!shelf_draft_open(&draft, err)) {
        return false;
    }
    struct intake intake = {.hasher = hasher_new(), .draft = &draft, .size = size};
    bool is_produced = produce(context, (struct sink){take, &intake}, err);
    struct digest found = end_intake(&intake);
    if (!is_produced) {
        return false;
    }
    if (intake.taken < size ||
        (!text_is_empty(digest->hex) && !text_equal(digest->hex, found.hex))) {
        return error_set(err, ERR_TEMPLATE_DAMAGED, "a layer does not match its digest");
    }
    *digest = found;
    shelf_hold(holds, found.hex);
    return shelf_draft_commit(&draft, found.hex, err);
}

static bool is_sound(const void *context, int fd)
{
    const struct template_layer *layer = context;
    return lseek(fd, 0, SEEK_END) == (off_t)layer->size && layer_lies_at(layer, fd, 0);
}

struct pull {
    struct object_right right;
    const char *object;
};

static bool pull(void *context, struct sink sink, struct error *err)
{
    const struct pull *wanted = context;
    if (object_read(wanted->right, wanted->object, sink, err)) {
        return true;
    }
    return err->code == ERR_NOT_FOUND &&
           error_set(err, ERR_TEMPLATE_DAMAGED, "a layer is missing from the blob store");
}

char *layer_obtain(const struct template_layer *layer, struct object_right right,
                   struct holds *holds, struct error *err)
{
    const char *digits = layer_digits(layer);
    if (digits == NULL) {
        error_set(err, ERR_TEMPLATE_DAMAGED, "`%s` is not the name of a layer", layer->object);
        return NULL;
    }
    char *stock = text_after(layer->object, STOCK_PREFIX) != NULL ? image_find_root(digits) : NULL;
    if (stock != NULL) {
        return stock;
    }
    struct digest digest;
    text_store(digest.hex, sizeof(digest.hex), digits);
    shelf_hold(holds, digits);
    if (shelf_has(digits, is_sound, layer, err) ||
        (err->code == ERR_NO_PATH &&
         layer_admit(layer->size, pull, &(struct pull){right, layer->object}, holds, &digest,
                     err))) {
        return shelf_path(digits);
    }
    error_wrap(err, "%s", layer->object);
    return NULL;
}
