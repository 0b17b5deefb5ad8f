#include "image.h"

#include <jansson.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/folders.h"

enum {
    IMAGE_FORMAT = 1,
    DIGEST_DIGITS = 64,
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
    bool valid = digits != NULL && strlen(digits) == DIGEST_DIGITS &&
                 strspn(digits, "0123456789abcdef") == DIGEST_DIGITS;
    return valid ? digits : NULL;
}

bool image_open(const char *digest, struct image *image, struct error *err)
{
    const char *digits = digits_of(digest);
    if (digits == NULL) {
        return error_set(err, ERR_NO_TEMPLATE, "`%s` is not an image's digest", digest);
    }
    AUTO_FREE char *folder = text_format("%s/images/%s", folders.cache, digits);
    const char *default_user = NULL;
    json_auto_t *manifest = read_manifest(folder, "default_user", &default_user, err);
    if (manifest == NULL) {
        return false;
    }
    image->folder = TAKE(folder);
    image->default_user = text_copy(default_user);
    return true;
}

void image_close(struct image *image)
{
    free(TAKE(image->folder));
    free(TAKE(image->default_user));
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
