#include "oci.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "stage.h"

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

const char *oci_digits(const char *digest)
{
    const char *digits = text_after(digest, "sha256:");
    return digest_is_valid(digits) ? digits : NULL;
}

const char *oci_digest_of(const json_t *descriptor)
{
    const char *digest = text_at(descriptor, "digest");
    return oci_digits(digest) != NULL ? digest : NULL;
}

json_t *oci_parse(struct bytes bytes, const char *digest, struct error *err)
{
    if (digest != NULL && !text_equal(digest_sha256(bytes).hex, oci_digits(digest))) {
        error_set(err, ERR_BUILD_FAILED, "a document of the image does not match its digest, %s",
                  digest);
        return NULL;
    }
    json_error_t problem;
    json_t *document =
        json_loadb(bytes.size > 0 ? (const char *)bytes.data : "", bytes.size, 0, &problem);
    if (document == NULL) {
        error_set(err, ERR_BUILD_FAILED, "a document of the image is not JSON: %s", problem.text);
    }
    return document;
}

bool oci_is_index(const json_t *document)
{
    return json_is_array(json_object_get(document, "manifests"));
}

/* What says nothing is taken to fit. */
static bool is_our_platform(const json_t *platform)
{
    return text_is_one_of(text_at(platform, "os"), (const char *[]){"linux", "", NULL}) &&
           text_is_one_of(text_at(platform, "architecture"),
                          (const char *[]){"amd64", "x86_64", "", NULL});
}

/* Registries also hold charts, signatures and other artifacts, in the same documents. */
static bool is_image_config(const char *type)
{
    static const char *const types[] = {
        "application/vnd.oci.image.config.v1+json",
        "application/vnd.docker.container.image.v1+json",
        "application/octet-stream", /* as early releases of Docker wrote */
        "",
        NULL,
    };
    return text_is_one_of(type, types);
}

static bool may_lead_to_image(const json_t *entry)
{
    static const char *const types[] = {
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.docker.distribution.manifest.v2+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "",
        NULL,
    };
    return oci_digest_of(entry) != NULL && text_is_one_of(text_at(entry, "mediaType"), types) &&
           is_image_config(text_at(entry, "artifactType"));
}

/* The lowest is best: the variant that needs the least of a CPU, and last what names no platform.
 */
static size_t rank_of(const json_t *platform)
{
    static const char *const variants[] = {"v1", "v2", "v3", "v4"};
    const char *variant = text_at(platform, "variant");
    if (text_is_empty(variant)) {
        return text_is_empty(text_at(platform, "architecture")) ? COUNT_OF(variants) + 1 : 0;
    }
    size_t rank = 0;
    while (rank < COUNT_OF(variants) && !text_equal(variant, variants[rank])) {
        rank++;
    }
    return rank;
}

const char *oci_choose_platform(const json_t *index, struct error *err)
{
    const char *chosen = NULL;
    size_t chosen_rank = SIZE_MAX;
    AUTO_BUFFER others = {0};
    size_t position = 0;
    const json_t *entry = NULL;
    json_array_foreach(json_object_get(index, "manifests"), position, entry) {
        const json_t *platform = json_object_get(entry, "platform");
        /* Docker lists its attestations for the platform unknown/unknown. */
        if (!may_lead_to_image(entry) || text_equal(text_at(platform, "os"), "unknown")) {
            continue;
        }
        if (!is_our_platform(platform)) {
            buffer_printf(&others, " %.20s/%.20s", text_at(platform, "os"),
                          text_at(platform, "architecture"));
        } else if (rank_of(platform) < chosen_rank) {
            chosen = oci_digest_of(entry);
            chosen_rank = rank_of(platform);
        }
    }
    if (chosen == NULL && others.size == 0) {
        error_set(err, ERR_BUILD_FAILED, "its index lists no container image");
    } else if (chosen == NULL) {
        error_set(err, ERR_BUILD_FAILED, "the image is not made for linux/amd64, but for:%s",
                  buffer_text(&others));
    }
    return chosen;
}

/* Other types pass, since a layer's own first bytes say how it is compressed. */
static bool check_layer_type(const json_t *layer, struct error *err)
{
    const char *type = text_at(layer, "mediaType");
    return strstr(type, "+encrypted") == NULL ||
           error_set(err, ERR_BUILD_FAILED, "the image's layers are encrypted: %.100s", type);
}

bool oci_check_manifest(const json_t *manifest, struct error *err)
{
    if (json_integer_value(json_object_get(manifest, "schemaVersion")) == 1) {
        return error_set(err, ERR_BUILD_FAILED,
                         "the image has Docker's first format of manifest: push it again");
    }
    const char *type = text_at(json_object_get(manifest, "config"), "mediaType");
    if (!is_image_config(type)) {
        const char *artifact = text_at(manifest, "artifactType");
        return error_set(err, ERR_BUILD_FAILED, "it is not a container image, but %.100s",
                         text_is_empty(artifact) ? type : artifact);
    }
    const json_t *layers = json_object_get(manifest, "layers");
    if (json_array_size(layers) > OCI_LAYERS_MAX) {
        return error_set(err, ERR_BUILD_FAILED, "the image has over %d layers", OCI_LAYERS_MAX);
    }
    bool is_sound = oci_digest_of(json_object_get(manifest, "config")) != NULL;
    size_t position = 0;
    const json_t *layer = NULL;
    json_array_foreach(layers, position, layer) {
        if (!check_layer_type(layer, err)) {
            return false;
        }
        is_sound &= oci_digest_of(layer) != NULL;
    }
    return is_sound || error_set(err, ERR_BUILD_FAILED,
                                 "the manifest must name a config and layers, by SHA-256 digests");
}

/* The names are copied into `names`, which has room for ENV_COUNT_MAX. */
static bool read_variables(const json_t *lines, struct variables *env,
                           char names[][ENV_NAME_MAX + 2], struct error *err)
{
    size_t position = 0;
    const json_t *line = NULL;
    json_array_foreach(lines, position, line) {
        const char *text = json_string_value(line);
        const char *equals = text == NULL ? NULL : strchr(text, '=');
        if (equals == NULL || equals == text) {
            continue;
        }
        if (position >= ENV_COUNT_MAX) {
            return error_set(err, ERR_TOO_LARGE, "there are over %d variables", ENV_COUNT_MAX);
        }
        char *name = names[position];
        text_store(name, MIN((size_t)(equals - text) + 1, sizeof(names[0])), text);
        if (!variables_set(env, (struct variable){name, equals + 1}, err)) {
            return false;
        }
    }
    return true;
}

struct template_config *oci_read_config(const json_t *document, struct error *err)
{
    if (!is_our_platform(document)) {
        error_set(err, ERR_BUILD_FAILED, "the image is not made for linux/amd64, but for: %s/%s",
                  text_at(document, "os"), text_at(document, "architecture"));
        return NULL;
    }
    const json_t *given = json_object_get(document, "config");
    const char *folder = text_at(given, "WorkingDir");
    AUTO_FREE char *workdir =
        text_format("%s%s", folder[0] == '/' || folder[0] == '\0' ? "" : "/", folder);
    struct template_config config = {.user = text_at(given, "User"), .workdir = workdir};
    if (strlen(config.user) > LABEL_MAX || strlen(workdir) > GUEST_PATH_MAX) {
        error_set(err, ERR_BUILD_FAILED, "the image's USER or WORKDIR is too long");
        return NULL;
    }
    struct variables env = {0};
    char names[ENV_COUNT_MAX][ENV_NAME_MAX + 2];
    if (!read_variables(json_object_get(given, "Env"), &env, names, err)) {
        error_wrap(err, "the image's ENV");
        return NULL;
    }
    config.env = variables_list(&env);
    return MESSAGE_COPY(template_config, &config);
}
