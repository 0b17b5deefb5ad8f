#include "credentials.h"

#include <ctype.h>
#include <string.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"

enum {
    FILE_SIZE_MAX = 64 * 1024,
    NODE_NAME_MAX = 64, /* of a certificate's common name */
};

static struct map files;

const char *bus_role_name(enum bus_role role)
{
    static const char *const names[BUS_ROLE_COUNT] = {"broker", "gateway", "worker"};
    return names[role];
}

const char *credential_read(const char *name, struct error *err)
{
    if (text_is_empty(settings.credentials)) {
        error_set(err, ERR_INVALID,
                  "a bus on TCP needs --credentials; make them with `warren certs DIR`");
        return NULL;
    }
    AUTO_FREE char *path = text_format("%s/%s", settings.credentials, name);
    if (map_get(&files, path) == NULL) {
        AUTO_BUFFER content = {0};
        if (!file_read(path, FILE_SIZE_MAX, &content, err)) {
            error_wrap(err, "--credentials");
            return NULL;
        }
        while (content.size > 0 && isspace(content.data[content.size - 1])) {
            content.size--;
        }
        map_put(&files, path, text_copy(buffer_text(&content)));
    }
    return map_get(&files, path);
}

struct digest node_token(const char *node_secret, const char *node_name)
{
    return digest_hmac(bytes_of_text(node_secret), bytes_of_text(node_name));
}

bool node_name_check(const char *name, struct error *err)
{
    /* No capitals: TLS compares names without case, so `A` could pass for `a`. */
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
    size_t length = strlen(name);
    return (length <= NODE_NAME_MAX && isalnum((unsigned char)name[0]) &&
            strspn(name, allowed) == length) ||
           error_invalid(err, "name",
                         "`%s` is no name for a node: use up to %d lower-case letters, digits, "
                         "dots, hyphens and underscores, beginning with a letter or digit",
                         name, NODE_NAME_MAX);
}
