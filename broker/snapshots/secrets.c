#include "secrets.h"

#include <openssl/crypto.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

static struct map by_tenant; /* of text */

static void remember(const void *stored)
{
    const struct snapshot_key_record *record = stored;
    if (map_get(&by_tenant, record->tenant) == NULL) {
        map_put(&by_tenant, record->tenant, text_copy(record->secret));
    }
}

void snapshot_secrets_load(task_fn done)
{
    store_scan(KEY_ALL_SNAPSHOT_KEYS, KEY_SNAPSHOT_KEY, snapshot_key_record_type(), remember, done);
}

void snapshot_secret_ensure(const char *tenant)
{
    if (map_get(&by_tenant, tenant) == NULL) {
        struct digest secret = digest_random();
        struct snapshot_key_record record = {tenant, secret.hex};
        remember(&record);
        store_put_listed(KEY_ALL_SNAPSHOT_KEYS, KEY_SNAPSHOT_KEY, tenant,
                         snapshot_key_record_type(), &record);
    }
}

struct snapshot_key snapshot_key_of(const struct snapshot_record *snapshot)
{
    snapshot_secret_ensure(snapshot->tenant);
    AUTO_FREE char *purpose = text_format("warren snapshot key 1 %s", snapshot->description.id);
    struct digest digest =
        digest_hmac(bytes_of_text(map_get(&by_tenant, snapshot->tenant)), bytes_of_text(purpose));
    struct snapshot_key key;
    OPENSSL_hexstr2buf_ex(key.bytes, sizeof(key.bytes), NULL, digest.hex, '\0');
    return key;
}
