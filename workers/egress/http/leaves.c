#include "leaves.h"

#include "common/core/clock.h"
#include "common/core/list.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"

enum {
    VALID_DAYS = 30,
    RENEWED_AFTER_MS = 24 * 3600 * 1000,
};

/* A leaf, or an authority, which takes longer to parse than a leaf to make. */
struct entry {
    TAILQ_ENTRY(entry) link;
    char *key;
    uint64_t made_at;
    struct parsed_identity identity;
};

static struct map entries;
static TAILQ_HEAD(, entry) by_use = TAILQ_HEAD_INITIALIZER(by_use); /* the least recent first */

static void forget(struct entry *entry)
{
    map_remove(&entries, entry->key);
    TAILQ_REMOVE(&by_use, entry, link);
    parsed_identity_free(&entry->identity);
    free(entry->key);
    free(entry);
}

static const struct parsed_identity *find(const char *key)
{
    struct entry *entry = map_get(&entries, key);
    if (entry == NULL) {
        return NULL;
    }
    if (clock_unix_ms() - entry->made_at > RENEWED_AFTER_MS) {
        forget(entry);
        return NULL;
    }
    TAILQ_REMOVE(&by_use, entry, link);
    TAILQ_INSERT_TAIL(&by_use, entry, link);
    return &entry->identity;
}

/* Takes `identity`. */
static const struct parsed_identity *keep(const char *key, struct parsed_identity identity)
{
    if (map_count(&entries) == LEAVES_MAX) {
        forget(TAILQ_FIRST(&by_use));
    }
    struct entry *entry = NEW(struct entry);
    entry->key = text_copy(key);
    entry->made_at = clock_unix_ms();
    entry->identity = identity;
    map_put(&entries, key, entry);
    TAILQ_INSERT_TAIL(&by_use, entry, link);
    return &entry->identity;
}

static const struct parsed_identity *get_authority(const char *name, struct bytes certificate,
                                                   struct bytes key, struct error *err)
{
    const struct parsed_identity *found = find(name);
    if (found != NULL) {
        return found;
    }
    struct parsed_identity parsed = {0};
    if (!identity_parse(certificate, key, &parsed, err)) {
        parsed_identity_free(&parsed);
        return NULL;
    }
    return keep(name, parsed);
}

const struct parsed_identity *leaves_get(const char *ca_certificate, const char *ca_key,
                                         const char *host, struct error *err)
{
    struct bytes certificate = bytes_of_text(ca_certificate);
    struct digest ca_name = digest_hmac(bytes_of_text(ca_key), certificate);
    AUTO_FREE char *name = text_format("%s/%s", ca_name.hex, host);
    const struct parsed_identity *found = find(name);
    if (found != NULL) {
        return found;
    }
    const struct parsed_identity *authority =
        get_authority(ca_name.hex, certificate, bytes_of_text(ca_key), err);
    struct parsed_identity leaf = {0};
    if (authority == NULL || !identity_issue_for_server(host, authority, VALID_DAYS, &leaf, err)) {
        parsed_identity_free(&leaf);
        return NULL;
    }
    return keep(name, leaf);
}
