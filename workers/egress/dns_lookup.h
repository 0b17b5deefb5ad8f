/* Answers one query from a guest, by its sandbox's policy, and logs it.
 *
 *   a name outside the policy      no such name, and nothing is sent
 *   a name that rules speak of     its stand-in, and nothing is sent until the guest connects
 *   any other allowed name         its real addresses, less those that no policy can open
 *
 * Guests have no IPv6, so AAAA is always empty, as are the records that carry keys for ECH. Some
 * other types are asked of the resolver, but never for a name that only a wildcard allows. */
#pragma once

#include "sandbox.h"

/* `answer` is borrowed. */
typedef void (*answered_fn)(void *context, struct bytes answer);

struct dns_lookup;

/* NULL if the packet gets no answer. Otherwise the result is valid until `done` is called. */
struct dns_lookup *dns_lookup_start(struct sandbox *sandbox, struct bytes packet, size_t size_max,
                                    answered_fn done, void *context);

/* Takes NULL. `done` is not called. */
void dns_lookup_cancel(struct dns_lookup *lookup);
