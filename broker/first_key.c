#include "first_key.h"

#include <string.h>

#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/settings.h"
#include "schemas/messages.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

bool first_key_check(struct error *err)
{
    const char *hash = settings.first_key_sha256;
    size_t length = sizeof((struct digest){0}.hex) - 1;
    return text_is_empty(hash) ||
           (strlen(hash) == length && strspn(hash, "0123456789abcdef") == length) ||
           error_set(err, ERR_INVALID, "--first-key-sha256 must be 64 lower-case hex digits");
}

void first_key_install(void)
{
    if (!text_is_empty(settings.first_key_sha256)) {
        struct api_key key = {
            .id = "key_first",
            .tenant = "default",
            .role = ROLE_OPERATOR,
            .name = "first key",
        };
        store_put(api_key_type(), &key, 0, KEY_API_KEY, settings.first_key_sha256);
    }
}
