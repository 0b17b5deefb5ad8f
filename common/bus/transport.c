#include "transport.h"

#include <string.h>
#include <sys/un.h>

#include "aio.h"
#include "bus.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "mends.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

static bool use_local_socket(const char *address, struct transport *transport, struct error *err)
{
    const char *path = text_after(address, "ipc://");
    if (text_is_empty(path)) {
        return error_set(err, ERR_INVALID,
                         "the bus address `%s` is not ipc://PATH or tcp://HOST:PORT", address);
    }
    size_t limit = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    if (strlen(path) > limit) {
        return error_set(err, ERR_INVALID, "the path in `%s` is longer than a socket's %zu bytes",
                         address, limit);
    }
    text_store(transport->url, sizeof(transport->url), address);
    return true;
}

static bool use_tls(const char *address, nng_tls_mode mode, enum bus_role role,
                    struct transport *transport, struct error *err)
{
    AUTO_FREE char *authority_file = text_format(CREDENTIAL_AUTHORITY, bus_role_name(role));
    const char *authority = credential_read(authority_file, err);
    const char *certificate =
        authority == NULL ? NULL : credential_read(CREDENTIAL_CERTIFICATE, err);
    const char *key = certificate == NULL ? NULL : credential_read(CREDENTIAL_KEY, err);
    if (key == NULL) {
        return false;
    }
    snprintf(transport->url, sizeof(transport->url), "tls+%s", address);
    bus_must(nng_tls_config_alloc(&transport->tls, mode));
    /* A listener would otherwise verify nothing. */
    bus_must(nng_tls_config_auth_mode(transport->tls, NNG_TLS_AUTH_MODE_REQUIRED));
    int result = nng_tls_config_ca_chain(transport->tls, authority, NULL);
    if (result == 0) {
        result = nng_tls_config_own_cert(transport->tls, certificate, key, NULL);
    }
    return result == 0 || transport_error(err, ERR_INVALID, "use the certificates in",
                                          settings.credentials, result);
}

bool bus_address_is_remote(const char *address)
{
    return text_after(address, "tcp://") != NULL;
}

bool transport_to_dial(const char *address, enum bus_role role, const char *name,
                       struct transport *transport, struct error *err)
{
    bus_mend_nng();
    if (!bus_address_is_remote(address)) {
        return use_local_socket(address, transport, err);
    }
    if (!use_tls(address, NNG_TLS_MODE_CLIENT, role, transport, err)) {
        return false;
    }
    bus_must(nng_tls_config_server_name(transport->tls, name));
    return true;
}

bool transport_to_listen(const char *address, enum bus_role role, struct transport *transport,
                         struct error *err)
{
    bus_mend_nng();
    return bus_address_is_remote(address)
               ? use_tls(address, NNG_TLS_MODE_SERVER, role, transport, err)
               : use_local_socket(address, transport, err);
}

void transport_free(struct transport *transport)
{
    if (transport->tls != NULL) {
        nng_tls_config_free(TAKE(transport->tls));
    }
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
#ifdef __SANITIZE_ADDRESS__
    /* NNG leaks a message that it takes just as the connection closes: one at most for each. */
    __lsan_ignore_object(message);
#endif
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
