#include <string.h>
#include <strings.h>

#include "common/core/text.h"
#include "policy.h"

enum {
    NAME_SIZE_MAX = 253,
    NAME_LABEL_SIZE_MAX = 63,
};

static bool is_name(const char *text)
{
    static const char alphabet[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    if (strlen(text) > NAME_SIZE_MAX) {
        return false;
    }
    for (;;) {
        size_t size = strspn(text, alphabet);
        if (size == 0 || size > NAME_LABEL_SIZE_MAX) {
            return false;
        }
        if (text[size] != '.') {
            /* Resolvers and proxies read 127.1 and 0x7f000001 as addresses. */
            bool is_number = strspn(text, "0123456789") == size || strncasecmp(text, "0x", 2) == 0;
            return text[size] == '\0' && !is_number;
        }
        text += size + 1;
    }
}

enum host_kind policy_host_kind(const char *host)
{
    struct network network;
    if (text_is_empty(host)) {
        return HOST_ANY;
    }
    const char *suffix = text_after(host, "*.");
    if (suffix != NULL) {
        return is_name(suffix) ? HOST_WILDCARD : HOST_INVALID;
    }
    if (is_name(host)) {
        return HOST_NAME;
    }
    return network_parse(host, &network) ? HOST_NETWORK : HOST_INVALID;
}

bool policy_name_matches(const char *pattern, const char *name)
{
    if (pattern[0] != '*') {
        return strcasecmp(pattern, name) == 0;
    }
    const char *suffix = pattern + 1;
    size_t size = strlen(name);
    return size > strlen(suffix) && strcasecmp(name + size - strlen(suffix), suffix) == 0;
}
