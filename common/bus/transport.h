/* What the bus's clients, servers and links have in common. */
#pragma once

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>

#include "common/core/message.h"
#include "credentials.h"

enum {
    BUS_MESSAGE_MAX = 16 * 1024 * 1024,
};

/* How to reach, or listen at, one address. */
struct transport {
    char url[ADDRESS_MAX + 16];
    nng_tls_config *tls; /* NULL for ipc:// */
};

#define AUTO_TRANSPORT __attribute__((cleanup(transport_free))) struct transport

/* Over TLS, the other end must hold a certificate of `role`; the one dialled, also of `name`. */
bool transport_to_dial(const char *address, enum bus_role role, const char *name,
                       struct transport *transport, struct error *err);
bool transport_to_listen(const char *address, enum bus_role role, struct transport *transport,
                         struct error *err);
void transport_free(struct transport *transport);

/* Words one of NNG's error numbers, and returns false. */
bool transport_error(struct error *err, enum error_code code, const char *doing,
                     const char *address, int result);

/* Fails past BUS_MESSAGE_MAX, where the receiver would hang up without a word. */
nng_msg *transport_pack(const struct message_type *type, const void *envelope, struct error *err);

/* Decodes and frees the message that `aio` received. */
void *transport_unpack(const struct message_type *type, nng_aio *aio, struct error *err);
