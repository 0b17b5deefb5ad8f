/* The host reads an image's JSON documents. Its layers only pass through, to be unpacked in the
 * box, and so does all of an archive. */
#include "images.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "oci.h"
#include "registry.h"
#include "step_cache.h"
#include "workshop.h"

enum {
    INDEX_DEPTH_MAX = 4,
};

struct origin {
    struct build *build;
    struct registry *registry; /* NULL for an archive */
    const char *upload;
    const char *folder; /* into which that has been unpacked */
    const json_t *manifest;
};

/* ---- Documents ---- */

static json_t *read_from_archive(const struct origin *origin, const char *name, const char *digest,
                                 struct error *err)
{
    AUTO_FREE char *inside = text_format("%s/%s", origin->folder, name);
    AUTO_FREE char *path = workshop_path(inside);
    struct gathering text = {.size_max = OCI_DOCUMENT_SIZE_MAX};
    json_t *document =
        box_read_file(&origin->build->box, path, text.size_max + 1, sink_gather(&text), err)
            ? oci_parse(buffer_bytes(&text.bytes), digest, err)
            : NULL;
    buffer_free(&text.bytes);
    return document;
}

/* `name` is a digest, or in a registry a tag. */
static json_t *read_document(const struct origin *origin, const char *kind, const char *name,
                             struct error *err)
{
    const char *digest = oci_digits(name) != NULL ? name : NULL;
    if (origin->registry == NULL) {
        AUTO_FREE char *file = text_format("blobs/sha256/%s", oci_digits(name));
        return read_from_archive(origin, file, digest, err);
    }
    struct gathering text = {.size_max = OCI_DOCUMENT_SIZE_MAX};
    json_t *document = registry_get(origin->registry, kind, name, sink_gather(&text), err)
                           ? oci_parse(buffer_bytes(&text.bytes), digest, err)
                           : NULL;
    buffer_free(&text.bytes);
    return document;
}

/* Takes `document`, which may be NULL after a failure, and follows it down to a manifest. */
static json_t *find_manifest(const struct origin *origin, json_t *document, struct error *err)
{
    json_auto_t *found = document;
    for (int depth = 0; oci_is_index(found) && depth < INDEX_DEPTH_MAX; depth++) {
        json_auto_t *index = found;
        const char *digest = oci_choose_platform(index, err);
        found = digest == NULL ? NULL : read_document(origin, "manifests", digest, err);
    }
    return found != NULL && oci_check_manifest(found, err) ? json_incref(found) : NULL;
}

static json_t *read_config(const struct origin *origin, const json_t *manifest, struct error *err)
{
    return read_document(origin, "blobs", oci_digest_of(json_object_get(manifest, "config")), err);
}

/* ---- Layers ---- */

static bool take_config(struct build *build, const json_t *config, struct step_record *record,
                        struct error *err)
{
    const struct template_config *read =
        config == NULL ? NULL : build_keep(build, oci_read_config(config, err));
    if (read != NULL) {
        record->config = *read;
    }
    return read != NULL;
}

static bool apply_layer(struct build *build, const char *file, const char *content_digest,
                        const char *root, struct error *err)
{
    struct build_task task = {
        .kind = TASK_APPLY,
        .input = file,
        .output = root,
        .content_digest = content_digest,
    };
    return workshop_do(build, &task, NULL, err) != NULL;
}

static bool seal(struct build *build, const char *root, size_t layer_count,
                 struct step_record *record, struct error *err)
{
    struct build_task task = {.kind = TASK_SEAL, .output = root};
    return layer_count == 0 || workshop_do(build, &task, &record->layer, err) != NULL;
}

/* ---- From a registry ---- */

struct download {
    struct registry *registry;
    const char *digest;
    uint64_t room;
    struct hasher *hasher;
    struct sink onward;
};

static bool pass_on(void *context, struct bytes bytes, struct error *err)
{
    struct download *download = context;
    if (bytes.size > download->room) {
        return error_set(err, ERR_BUILD_FAILED, "it is longer than the manifest says");
    }
    download->room -= bytes.size;
    hasher_add(download->hasher, bytes);
    return download->onward.write(download->onward.context, bytes, err);
}

static bool download_layer(void *context, struct sink sink, struct error *err)
{
    struct download *download = context;
    download->onward = sink;
    download->hasher = hasher_new();
    bool has_come = registry_get(download->registry, "blobs", download->digest,
                                 (struct sink){pass_on, download}, err);
    struct digest found = hasher_finish(download->hasher);
    hasher_free(download->hasher);
    return has_come && (text_equal(found.hex, oci_digits(download->digest)) ||
                        error_set(err, ERR_BUILD_FAILED, "it does not match its digest"));
}

static bool pull_image(struct build *build, const void *context, struct step_record *record,
                       struct error *err)
{
    const struct origin *origin = context;
    json_auto_t *config = read_config(origin, origin->manifest, err);
    if (!take_config(build, config, record, err)) {
        return false;
    }
    const char *root = workshop_new_name(build);
    const json_t *layers = json_object_get(origin->manifest, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        struct download download = {
            .registry = origin->registry,
            .digest = oci_digest_of(layer),
            .room = (uint64_t)json_integer_value(json_object_get(layer, "size")),
        };
        build_say(build, "layer %zu of %zu, %.1f MiB", i + 1, json_array_size(layers),
                  (double)download.room / MIB);
        const char *file = workshop_send(build, download_layer, &download, err);
        if (file == NULL && json_array_size(json_object_get(layer, "urls")) > 0) {
            error_wrap(err, "it is a foreign layer, whose own URLs are not followed");
        }
        if (file == NULL || !apply_layer(build, file, NULL, root, err)) {
            return error_wrap(err, "layer %zu, %.19s", i + 1, download.digest);
        }
    }
    return seal(build, root, json_array_size(layers), record, err);
}

/* The registry is asked each time, so a tag that has moved, or a right that has gone, shows. */
static const struct step_record *obtain_from_registry(struct build *build, bool skips_cache,
                                                      const struct build_source *source,
                                                      struct error *err)
{
    struct reference reference;
    if (!reference_parse(source->reference, &reference, err)) {
        return NULL;
    }
    __attribute__((cleanup(registry_close))) struct registry registry;
    registry_open(&registry, &reference, source);
    struct origin origin = {.build = build, .registry = &registry};
    json_auto_t *manifest =
        find_manifest(&origin, read_document(&origin, "manifests", reference.version, err), err);
    if (manifest == NULL) {
        return NULL;
    }
    origin.manifest = manifest;
    AUTO_FREE char *inputs = json_dumps(manifest, JSON_COMPACT | JSON_SORT_KEYS);
    return step_cache_obtain(build, bytes_of_text(inputs), skips_cache, pull_image, &origin, err);
}

/* ---- From an archive ---- */

/* `files` are the layers' names in the archive. The config vouches for their content. */
static bool unpack_layers(const struct origin *origin, const json_t *files, const json_t *config,
                          struct step_record *record, struct error *err)
{
    struct build *build = origin->build;
    if (!take_config(build, config, record, err)) {
        return false;
    }
    const json_t *digests = json_object_get(json_object_get(config, "rootfs"), "diff_ids");
    size_t count = json_array_size(files);
    if (count != json_array_size(digests) || count > OCI_LAYERS_MAX) {
        return error_set(err, ERR_BUILD_FAILED, "its layers are not those that its config lists");
    }
    const char *root = workshop_new_name(build);
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(files, i));
        const char *digits = oci_digits(json_string_value(json_array_get(digests, i)));
        if (name == NULL || digits == NULL) {
            return error_set(err, ERR_BUILD_FAILED, "layer %zu has no name or no digest", i + 1);
        }
        build_say(build, "layer %zu of %zu", i + 1, count);
        AUTO_FREE char *file = text_format("%s/%s", origin->folder, name);
        if (!apply_layer(build, file, digits, root, err)) {
            return error_wrap(err, "layer %zu", i + 1);
        }
    }
    return seal(build, root, count, record, err);
}

/* The config's file is named by its digest, in one way or another. */
static bool unpack_saved(const struct origin *origin, const json_t *images,
                         struct step_record *record, struct error *err)
{
    const json_t *image = json_array_get(images, 0);
    const char *name = json_string_value(json_object_get(image, "Config"));
    if (json_array_size(images) != 1 || name == NULL) {
        return error_set(err, ERR_BUILD_FAILED, "the archive must hold exactly one image");
    }
    const char *digits = name + strlen(name);
    while (digits > name && strchr("/:", digits[-1]) == NULL) {
        digits--;
    }
    AUTO_FREE char *digest = text_format("sha256:%.*s", (int)strcspn(digits, "."), digits);
    json_auto_t *config =
        read_from_archive(origin, name, oci_digits(digest) != NULL ? digest : NULL, err);
    return unpack_layers(origin, json_object_get(image, "Layers"), config, record, err);
}

static bool unpack_layout(const struct origin *origin, json_t *index, struct step_record *record,
                          struct error *err)
{
    json_auto_t *manifest = find_manifest(origin, index, err);
    if (manifest == NULL) {
        return false;
    }
    json_auto_t *files = json_array();
    size_t position = 0;
    const json_t *layer = NULL;
    json_array_foreach(json_object_get(manifest, "layers"), position, layer) {
        json_array_append_new(files,
                              json_sprintf("blobs/sha256/%s", oci_digits(oci_digest_of(layer))));
    }
    json_auto_t *config = read_config(origin, manifest, err);
    return unpack_layers(origin, files, config, record, err);
}

/* Docker's newer archives have both lists, and its index may name platforms that they lack. */
static bool unpack_archive(struct build *build, const void *context, struct step_record *record,
                           struct error *err)
{
    struct origin origin = *(const struct origin *)context;
    origin.folder = workshop_send_upload(build, origin.upload, err);
    if (origin.folder == NULL) {
        return false;
    }
    json_auto_t *saved = read_from_archive(&origin, "manifest.json", NULL, err);
    if (saved != NULL || err->code != ERR_NO_PATH) {
        return saved != NULL && unpack_saved(&origin, saved, record, err);
    }
    json_t *index = read_from_archive(&origin, "index.json", NULL, err);
    if (index == NULL && err->code == ERR_NO_PATH) {
        return error_set(err, ERR_BUILD_FAILED,
                         "the archive is neither from `docker save` nor an OCI layout: it has no "
                         "manifest.json and no index.json");
    }
    return unpack_layout(&origin, index, record, err);
}

bool images_begin_stage(struct build *build, struct stage *stage, const struct build_source *source,
                        struct error *err)
{
    struct origin archive = {.build = build, .upload = source->reference};
    const struct step_record *record =
        source->kind == SOURCE_IMAGE
            ? obtain_from_registry(build, stage->skips_cache, source, err)
            : step_cache_obtain(build, bytes_of_text(source->reference), stage->skips_cache,
                                unpack_archive, &archive, err);
    if (record == NULL) {
        return false;
    }
    stage_take_config(stage, &record->config);
    return stage_add_layer(stage, &record->layer, err);
}
