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
           text_is_one_of(text_at(platform, "architecture"), (const char *[]){"amd64", "", NULL});
}

const char *oci_choose_platform(const json_t *index, struct error *err)
{
    const char *chosen = NULL;
    AUTO_BUFFER others = {0};
    size_t position = 0;
    const json_t *entry = NULL;
    json_array_foreach(json_object_get(index, "manifests"), position, entry) {
        const json_t *platform = json_object_get(entry, "platform");
        if (!is_our_platform(platform) || oci_digest_of(entry) == NULL) {
            buffer_printf(&others, " %.20s/%.20s", text_at(platform, "os"),
                          text_at(platform, "architecture"));
        } else if (text_is_one_of(text_at(platform, "variant"), (const char *[]){"", "v1", NULL})) {
            return oci_digest_of(entry);
        } else if (chosen == NULL) {
            chosen = oci_digest_of(entry); /* it needs a newer CPU, which this may be */
        }
    }
    if (chosen == NULL) {
        error_set(err, ERR_BUILD_FAILED, "the image is not made for linux/amd64, but for:%s",
                  buffer_text(&others));
    }
    return chosen;
}

bool oci_check_manifest(const json_t *manifest, struct error *err)
{
    if (json_integer_value(json_object_get(manifest, "schemaVersion")) == 1) {
        return error_set(err, ERR_BUILD_FAILED,
                         "the image has Docker's first format of manifest: push it again");
    }
    const json_t *layers = json_object_get(manifest, "layers");
    if (json_array_size(layers) > OCI_LAYERS_MAX) {
        return error_set(err, ERR_BUILD_FAILED, "the image has over %d layers", OCI_LAYERS_MAX);
    }
    bool is_sound = oci_digest_of(json_object_get(manifest, "config")) != NULL;
    size_t position = 0;
    const json_t *layer = NULL;
    json_array_foreach(layers, position, layer) {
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
