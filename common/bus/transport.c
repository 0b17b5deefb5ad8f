#include "transport.h"

#include <string.h>
#include <sys/un.h>

#include "aio.h"
#include "common/core/text.h"

bool transport_check_address(const char *address, struct error *err)
{
    const char *path = text_after(address, "ipc://");
    if (text_is_empty(path)) {
        return error_set(err, ERR_INVALID, "the bus address `%s` is not ipc://PATH", address);
    }
    size_t limit = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    if (strlen(path) > limit) {
        return error_set(err, ERR_INVALID, "the path in `%s` is longer than a socket's %zu bytes",
                         address, limit);
    }
    return true;
}

bool transport_error(struct error *err, enum error_code code, const char *doing,
                     const char *address, int result)
{
    return error_set(err, code, "cannot %s %s: %s", doing, address, nng_strerror(result));
}

nng_msg *transport_pack(const struct message_type *type, const void *envelope, struct error *err)
{
    AUTO_BUFFER encoded = {0};
    message_encode(type, envelope, &encoded);
    /* The receiver's limit counts NNG's own header too. */
    if (encoded.size + KIB > BUS_MESSAGE_MAX) {
        error_set(err, ERR_TOO_LARGE, "a message of %zu bytes is too large for the bus",
                  encoded.size);
        return NULL;
    }
    nng_msg *message = NULL;
    bus_must(nng_msg_alloc(&message, encoded.size));
    memcpy(nng_msg_body(message), encoded.data, encoded.size);
    return message;
}

void *transport_unpack(const struct message_type *type, nng_aio *aio, struct error *err)
{
    nng_msg *message = nng_aio_get_msg(aio);
    void *envelope =
        message_decode(type, BYTES_OF(nng_msg_body(message), nng_msg_len(message)), err);
    nng_msg_free(message);
    return envelope;
}
