/* Both ends of TLS for a proxy: a server whose certificate differs by connection, and a client. */
#pragma once

#include "common/host/identity.h"
#include "tls.h"

struct tls_proxy;

/* Reads the authorities to trust, from SSL_CERT_FILE or else the system's. No later call opens a
 * file. It lives for good. */
struct tls_proxy *tls_proxy_open(struct error *err);

/* The session keeps its own references to the certificate and the key. */
struct tls_session *tls_proxy_accept(struct tls_proxy *proxy, const struct parsed_identity *leaf,
                                     struct error *err);

/* The handshake fails unless the server has a trusted certificate for that name or address. */
struct tls_session *tls_proxy_connect(struct tls_proxy *proxy, const char *host, bool offers_http2,
                                      struct error *err);
