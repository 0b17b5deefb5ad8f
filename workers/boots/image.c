#include "image.h"

#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "store/folders.h"

enum {
    IMAGE_FORMAT = 1,
};

/* `value` borrows from the result. */
static json_t *read_manifest(const char *folder, const char *field, const char **value,
                             struct error *err)
{
    AUTO_FREE char *path = text_format("%s/manifest.json", folder);
    json_error_t problem;
    json_auto_t *manifest = json_load_file(path, JSON_REJECT_DUPLICATES, &problem);
    int format = 0;
    if (manifest == NULL ||
        json_unpack_ex(manifest, &problem, 0, "{s:i, s:s}", "format", &format, field, value) != 0) {
        error_set(err, ERR_NO_TEMPLATE, "this host has no usable image at %s: %s", folder,
                  problem.text);
        return NULL;
    }
    if (format != IMAGE_FORMAT) {
        error_set(err, ERR_NO_TEMPLATE, "%s has format %d, which this release cannot read", path,
                  format);
        return NULL;
    }
    return json_incref(manifest);
}

/* NULL unless `digest` is well formed. */
static const char *digits_of(const char *digest)
{
    const char *digits = text_after(digest, "sha256:");
    return digest_is_valid(digits) ? digits : NULL;
}

static void read_config(json_t *manifest, struct image *image)
{
    const json_t *given = json_object_get(manifest, "config");
    struct variable variables[ENV_COUNT_MAX];
    struct template_config config = {
        .env.items = variables,
        .user = json_string_value(json_object_get(manifest, "default_user")),
        .workdir = json_string_value(json_object_get(given, "workdir")),
        .start_command = json_string_value(json_object_get(given, "start_command")),
        .ready_command = json_string_value(json_object_get(given, "ready_command")),
        .ready_timeout_ms =
            (uint64_t)json_integer_value(json_object_get(given, "ready_timeout_ms")),
    };
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(given, "env"), name, value) {
        if (config.env.count < COUNT_OF(variables)) {
            variables[config.env.count++] = (struct variable){name, json_string_value(value)};
        }
    }
    image->has_config = given != NULL;
    image->config = MESSAGE_COPY(template_config, &config);
}

/* A file that is missing shows when it is used. */
static struct image_file read_file(json_t *manifest, const char *folder, const char *name)
{
    const char *digits =
        digits_of(json_string_value(json_object_get(json_object_get(manifest, "files"), name)));
    struct image_file file = {
        .path = text_format("%s/%s", folder, name),
        .layer.object = text_format(STOCK_PREFIX "%s", digits != NULL ? digits : ""),
    };
    struct stat status;
    file.layer.size = stat(file.path, &status) == 0 ? (uint64_t)status.st_size : 0;
    return file;
}

static char *folder_of(const char *digits)
{
    return text_format("%s/images/%s", folders.cache, digits);
}

bool image_open(const char *digest, struct image *image, struct error *err)
{
    const char *digits = digits_of(digest);
    if (digits == NULL) {
        return error_set(err, ERR_NO_TEMPLATE, "`%s` is not an image's digest", digest);
    }
    AUTO_FREE char *folder = folder_of(digits);
    const char *default_user = NULL;
    json_auto_t *manifest = read_manifest(folder, "default_user", &default_user, err);
    if (manifest == NULL) {
        return false;
    }
    image->folder = TAKE(folder);
    image->digest = text_copy(digest);
    image->root = read_file(manifest, image->folder, "root.erofs");
    image->system = read_file(manifest, image->folder, "system.erofs");
    read_config(manifest, image);
    return true;
}

bool image_open_named(const char *template_name, struct image *image, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/templates/%s", folders.cache, template_name);
    const char *digest = NULL;
    json_auto_t *manifest = read_manifest(folder, "digest", &digest, err);
    return manifest != NULL && image_open(digest, image, err);
}

void image_close(struct image *image)
{
    free(image->folder);
    free(image->digest);
    free(image->root.path);
    free((char *)image->root.layer.object);
    free(image->system.path);
    free((char *)image->system.layer.object);
    free(image->config);
    *image = (struct image){0};
}

bool image_is_absent(const char *digest)
{
    const char *digits = digits_of(digest);
    AUTO_FREE char *folder = digits == NULL ? NULL : folder_of(digits);
    return folder != NULL && access(folder, F_OK) != 0;
}

struct listing {
    const char *folder;
    struct template_info templates[TEMPLATES_PER_NODE_MAX];
    size_t count;
};

/* One that cannot be read is left out, and hides no other. */
static bool list_template(void *context, const char *name, struct error *err)
{
    struct listing *listing = context;
    AUTO_FREE char *folder = text_format("%s/%s", listing->folder, name);
    const char *digest = NULL;
    json_auto_t *manifest = read_manifest(folder, "digest", &digest, err);
    if (manifest != NULL && digits_of(digest) != NULL && listing->count < TEMPLATES_PER_NODE_MAX) {
        listing->templates[listing->count++] =
            (struct template_info){.name = text_copy(name), .digest = text_copy(digest)};
    }
    return true;
}

struct node_info *image_list_templates(struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/templates", folders.cache);
    struct listing listing = {.folder = folder};
    bool listed = folder_visit(folder, list_template, &listing, err);
    struct node_info info = {.templates = {listing.templates, listing.count}};
    struct node_info *result = listed ? MESSAGE_COPY(node_info, &info) : NULL;
    for (size_t i = 0; i < listing.count; i++) {
        free((char *)listing.templates[i].name);
        free((char *)listing.templates[i].digest);
    }
    return result;
}

char *image_find_root(const char *digits)
{
    struct error ignored;
    AUTO_FREE struct node_info *info = image_list_templates(&ignored);
    char *path = NULL;
    for (size_t i = 0; info != NULL && path == NULL && i < info->templates.count; i++) {
        struct image image = {0};
        if (image_open(info->templates.items[i].digest, &image, &ignored) &&
            text_equal(text_after(image.root.layer.object, STOCK_PREFIX), digits)) {
            path = TAKE(image.root.path);
        }
        image_close(&image);
    }
    return path;
}
