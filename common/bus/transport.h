/* What the bus's clients, servers and links have in common. */
#pragma once

#include <nng/nng.h>

#include "common/core/message.h"

enum {
    BUS_MESSAGE_MAX = 16 * 1024 * 1024,
};

bool transport_check_address(const char *address, struct error *err);

/* Words one of NNG's error numbers, and returns false. */
bool transport_error(struct error *err, enum error_code code, const char *doing,
                     const char *address, int result);

/* Fails past BUS_MESSAGE_MAX, where the receiver would hang up without a word. */
nng_msg *transport_pack(const struct message_type *type, const void *envelope, struct error *err);

/* Decodes and frees the message that `aio` received. */
void *transport_unpack(const struct message_type *type, nng_aio *aio, struct error *err);
