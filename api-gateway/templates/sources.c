#include "sources.h"

#include <string.h>

#include "cluster/rules.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"

#define DOCKER_HUB "docker.io"
#define IMAGE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@[]"

enum {
    MODE_DIGITS_MAX = 5,
};

static bool is_e2b_base(const char *reference)
{
    const char *on_hub = text_after(reference, DOCKER_HUB "/");
    const char *rest = text_after(on_hub != NULL ? on_hub : reference, "e2bdev/base");
    return rest != NULL && (*rest == '\0' || *rest == ':');
}

bool source_of_image(const char *reference, struct build_source *source, struct error *err)
{
    const char *template = is_e2b_base(reference) ? "base" : text_after(reference, "template://");
    if (template != NULL) {
        *source = (struct build_source){SOURCE_TEMPLATE, .reference = template};
        return rules_check_template(template, err);
    }
    if (text_equal(reference, "scratch")) {
        *source = (struct build_source){.kind = SOURCE_SCRATCH};
        return true;
    }
    *source = (struct build_source){SOURCE_IMAGE, .reference = reference};
    size_t length = strspn(reference, IMAGE_CHARACTERS);
    return (length > 0 && length <= IMAGE_REFERENCE_MAX && reference[length] == '\0' &&
            strstr(reference, "//") == NULL) ||
           error_invalid(err, "image", "an image is [REGISTRY/]NAME[:TAG][@DIGEST], not '%.64s'",
                         reference);
}

const char *registry_canonical(const char *host)
{
    static const char *const aliases[] = {"index.docker.io", "registry-1.docker.io", NULL};
    return text_is_one_of(host, aliases) ? DOCKER_HUB : host;
}

char *registry_of_image(const char *reference)
{
    AUTO_FREE char *first = text_of_bytes(BYTES_OF(reference, strcspn(reference, "/")));
    bool is_host = strchr(reference, '/') != NULL &&
                   (strpbrk(first, ".:") != NULL || text_equal(first, "localhost"));
    return text_copy(is_host ? registry_canonical(first) : DOCKER_HUB);
}

bool template_name_check(const char *name, const char *field, struct error *err)
{
    /* Dots alone would not survive in a URL. */
    return (rules_check_template(name, err) && strpbrk(name, ":@") == NULL &&
            name[strspn(name, ".")] != '\0') ||
           error_invalid(err, field,
                         "a template's name has 1 to 255 letters, digits, '.', '_' and '-', unlike "
                         "'%.64s'",
                         name == NULL ? "" : name);
}

bool tags_check(struct texts tags, const char *field, struct error *err)
{
    if (tags.count > TEMPLATE_TAGS_MAX) {
        return error_invalid(err, field, "a template may have %d tags", TEMPLATE_TAGS_MAX);
    }
    for (size_t i = 0; i < tags.count; i++) {
        AUTO_FREE char *reference = text_format("name:%s", tags.items[i]);
        if (!rules_check_template(reference, err)) {
            return error_invalid(err, field,
                                 "a tag has 1 to %d letters, digits, '_', '.' and '-', and begins "
                                 "with neither of the last two, unlike '%.64s'",
                                 TEMPLATE_TAG_MAX, tags.items[i]);
        }
    }
    return true;
}

bool template_name_split(char *name, const char **tag, struct error *err)
{
    char *rest = name;
    strsep(&rest, ":");
    *tag = rest;
    return template_name_check(name, "name", err) &&
           tags_check((struct texts){tag, rest == NULL ? 0 : 1}, "name", err);
}

const char *upload_hex(const char *digest, const char *field, struct error *err)
{
    const char *hex = text_after(digest, "sha256:");
    if (!digest_is_valid(hex)) {
        error_invalid(err, field, "%s must be sha256: and 64 lower-case hex digits", field);
        return NULL;
    }
    return hex;
}

bool mode_check(const char *mode, struct error *err)
{
    size_t length = strspn(mode, "01234567");
    return (length > 0 && length <= MODE_DIGITS_MAX && mode[length] == '\0') ||
           error_set(err, ERR_INVALID, "a mode must be in octal, such as 755, not '%.64s'", mode);
}
