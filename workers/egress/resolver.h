/* Asks the host's resolvers, through c-ares. Whether a name may be asked is the caller's to judge.
 * Names are taken as they are: the host's search domains are not tried. */
#pragma once

#include "bucket.h"
#include "common/core/buffer.h"
#include "common/core/loop.h"
#include "common/core/map.h"
#include "common/outbound/address_rule.h"

enum {
    RESOLVED_ADDRESSES_MAX = 12,
    /* Not a type of record: A and AAAA together. */
    RESOLVE_ALL_ADDRESSES = 0,
};

/* One sandbox's part of the resolver. Starts zeroed. */
struct resolver_share {
    struct map queries; /* in flight; callers with the same question share one */
    struct bucket rate;
};

struct resolution {
    struct network addresses[RESOLVED_ADDRESSES_MAX]; /* IPv4 first */
    size_t count;
    struct bytes reply; /* for other types of record: the whole message */
};

/* ERR_NOT_FOUND: there is no such name. A name without such records is a success. */
typedef void (*resolved_fn)(void *context, const struct resolution *result,
                            const struct error *err);

struct lookup_wait;

bool resolver_start(struct error *err);

/* The result is valid until `done` is called. An address resolves to itself. */
struct lookup_wait *resolver_ask(struct resolver_share *share, const char *name, unsigned type,
                                 resolved_fn done, void *context);

/* Takes NULL. `done` is not called. */
void resolver_cancel(struct lookup_wait *wait);

/* Once all of its waits are over. */
void resolver_share_close(struct resolver_share *share);
