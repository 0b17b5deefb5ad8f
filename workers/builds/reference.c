#include "reference.h"

#include <stdio.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "oci.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_made_of(const char *text, const char *characters)
{
    return !text_is_empty(text) && strspn(text, characters) == strlen(text);
}

/* Each name begins with a letter or a digit, so none can be `..` in a URL. */
static bool is_repository(const char *path)
{
    for (const char *name = path; strspn(name, LOWER_AND_DIGITS) > 0;) {
        name += strspn(name, LOWER_AND_DIGITS "._-");
        if (*name != '/') {
            return *name == '\0';
        }
        name++;
    }
    return false;
}

static bool is_docker_hub(const char *host)
{
    return text_is_one_of(
        host, (const char *[]){"", "docker.io", "index.docker.io", DOCKER_HUB_HOST, NULL});
}

bool reference_parse(const char *text, struct reference *reference, struct error *err)
{
    AUTO_FREE char *copy = text_copy(text);
    char *digest = copy;
    char *path = strsep(&digest, "@");
    const char *host = "";
    size_t first_length = strcspn(path, "/");
    if (path[first_length] == '/' &&
        (strcspn(path, ".:") < first_length || text_after(path, "localhost/") != NULL)) {
        host = strsep(&path, "/");
    }
    char *tag = path;
    strsep(&tag, ":");
    if (strlen(text) > IMAGE_REFERENCE_MAX || !is_repository(path) ||
        (!text_is_empty(host) && !is_made_of(host, LOWER_AND_DIGITS UPPER ".-:[]")) ||
        (tag != NULL && (!is_made_of(tag, LOWER_AND_DIGITS UPPER "._-") || tag[0] == '.')) ||
        (digest != NULL && oci_digits(digest) == NULL)) {
        return error_set(err, ERR_INVALID,
                         "an image's name is [HOST/]PATH[:TAG][@sha256:DIGEST], with its path in "
                         "lower case");
    }
    bool is_official = is_docker_hub(host) && strchr(path, '/') == NULL;
    text_store(reference->host, sizeof(reference->host), is_docker_hub(host) ? "" : host);
    snprintf(reference->repository, sizeof(reference->repository), "%s%s",
             is_official ? "library/" : "", path);
    const char *version = digest != NULL ? digest : tag;
    text_store(reference->version, sizeof(reference->version),
               version != NULL ? version : "latest");
    return true;
}
