#include "workshop.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "boots/image.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/guest_paths.h"

enum {
    DISK_MIB_OF_BUILD = 65536,
};

static uint64_t disk_mib(const struct build *build)
{
    uint64_t wanted = build->order->recipe.disk_mib;
    return wanted != 0 ? MAX(wanted, DISK_MIB_MIN) : DISK_MIB_OF_BUILD;
}

/* An overlay refuses to have one folder twice, so a layer has a name for each time that it occurs.
 */
static char *layer_key(const char *object, size_t occurrence)
{
    return text_format("%s %zu", object, occurrence);
}

static void note_layer(struct build *build, const char *object, const char *name)
{
    for (size_t occurrence = 0;; occurrence++) {
        AUTO_FREE char *key = layer_key(object, occurrence);
        if (map_get(&build->sent, key) == NULL) {
            map_put(&build->sent, key, (void *)name);
            return;
        }
    }
}

static bool start_box(struct build *build, struct error *err)
{
    if (build->box.is_started) {
        return true;
    }
    __attribute__((cleanup(image_close))) struct image base = {0};
    if (!image_open_named("base", &base, err) ||
        !box_start(&build->box, base.digest, disk_mib(build), err)) {
        return false;
    }
    note_layer(build, base.root.layer.object, BUILD_OWN_LAYER);
    return workshop_do(build, &(struct build_task){.kind = TASK_PREPARE}, NULL, err) != NULL;
}

const char *workshop_new_name(struct build *build)
{
    return build_keep(build, text_format("%u", ++build->last_name));
}

char *workshop_path(const char *name)
{
    return text_format(BUILD_FOLDER "/%s", name);
}

static bool send_as(struct build *build, const char *name, produce_fn produce, void *context,
                    struct error *err)
{
    AUTO_FREE char *path = workshop_path(name);
    struct sink sink;
    return start_box(build, err) && box_open_file(&build->box, path, &sink, err) &&
           produce(context, sink, err) && box_finish_file(&build->box, err);
}

const char *workshop_send(struct build *build, produce_fn produce, void *context, struct error *err)
{
    const char *name = workshop_new_name(build);
    return send_as(build, name, produce, context, err) ? name : NULL;
}

/* ---- Uploads ---- */

struct upload {
    struct build *build;
    const char *object;
};

static bool pour_upload(void *context, struct sink sink, struct error *err)
{
    const struct upload *upload = context;
    if (object_read(upload->build->right, upload->object, sink, err)) {
        return true;
    }
    return err->code == ERR_NOT_FOUND &&
           error_set(err, ERR_BUILD_FAILED, "its files have not been uploaded");
}

const char *workshop_send_upload(struct build *build, const char *digits, struct error *err)
{
    AUTO_FREE char *object = text_format("uploads/%s", digits);
    const char *known = map_get(&build->sent, object);
    if (known != NULL) {
        return known;
    }
    struct build_task task = {
        .kind = TASK_EXTRACT,
        .input = workshop_send(build, pour_upload, &(struct upload){build, object}, err),
        .output = workshop_new_name(build),
    };
    if (task.input == NULL || workshop_do(build, &task, NULL, err) == NULL) {
        error_wrap(err, "the upload");
        return NULL;
    }
    map_put(&build->sent, object, (void *)task.output);
    return task.output;
}

/* ---- Layers ---- */

struct outgoing_layer {
    struct build *build;
    const struct template_layer *layer;
};

static bool pour_layer(void *context, struct sink sink, struct error *err)
{
    const struct outgoing_layer *outgoing = context;
    struct build *build = outgoing->build;
    AUTO_FREE char *path = layer_obtain(outgoing->layer, build->right, &build->holds, err);
    if (path == NULL) {
        return false;
    }
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? layer_pour(fd, 0, outgoing->layer->size, sink, err)
                   : error_system(err, errno, "cannot open %s", path);
}

static const char *send_layer(struct build *build, const struct stage *stage, size_t position,
                              struct error *err)
{
    const struct template_layer *layer = &stage->layers[position];
    size_t occurrence = 0;
    for (size_t i = 0; i < position; i++) {
        occurrence += text_equal(stage->layers[i].object, layer->object);
    }
    AUTO_FREE char *key = layer_key(layer->object, occurrence);
    if (map_get(&build->sent, key) == NULL) {
        const char *name = workshop_new_name(build);
        AUTO_FREE char *file = text_format("%s" BUILD_LAYER_SUFFIX, name);
        if (!send_as(build, file, pour_layer, &(struct outgoing_layer){build, layer}, err)) {
            return NULL;
        }
        note_layer(build, layer->object, name);
    }
    return map_get(&build->sent, key);
}

bool workshop_send_layers(struct build *build, const struct stage *stage, struct texts *names,
                          struct error *err)
{
    const char **items = build_keep(build, NEW_ARRAY(const char *, stage->layer_count + 1));
    *names = (struct texts){items, stage->layer_count};
    bool is_sent = start_box(build, err);
    for (size_t i = 0; is_sent && i < stage->layer_count; i++) {
        items[i] = send_layer(build, stage, i, err);
        is_sent = items[i] != NULL;
    }
    return is_sent;
}

struct incoming_layer {
    struct box *box;
    const char *path;
    uint64_t size;
};

static bool fetch_layer(void *context, struct sink sink, struct error *err)
{
    const struct incoming_layer *incoming = context;
    return box_read_file(incoming->box, incoming->path, incoming->size, sink, err);
}

static bool take_layer(struct build *build, const char *name, uint64_t size,
                       struct template_layer *layer, struct error *err)
{
    if (size > disk_mib(build) * MIB) {
        return error_set(err, ERR_BUILD_FAILED, "the layer is larger than the build's disk");
    }
    AUTO_FREE char *path = text_format(BUILD_FOLDER "/%s" BUILD_LAYER_SUFFIX, name);
    struct digest digest = {0};
    if (!layer_admit(size, fetch_layer, &(struct incoming_layer){&build->box, path, size},
                     &build->holds, &digest, err)) {
        return false;
    }
    layer->object = build_keep(build, text_format(LAYER_PREFIX "%s", digest.hex));
    layer->size = size;
    note_layer(build, layer->object, name);
    return true;
}

const struct task_result *workshop_do(struct build *build, const struct build_task *task,
                                      struct template_layer *layer, struct error *err)
{
    const struct task_result *result =
        start_box(build, err) ? build_keep(build, box_do(&build->box, task, err)) : NULL;
    if (result != NULL && layer != NULL && result->layer_size > 0 &&
        !take_layer(build, task->output, result->layer_size, layer, err)) {
        return NULL;
    }
    return result;
}
