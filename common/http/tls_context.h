/* What the sources of TLS sessions share. */
#pragma once

#include <openssl/ssl.h>

#include "tls.h"

enum tls_role {
    TLS_AS_SERVER,
    TLS_AS_CLIENT,
};

struct tls_session {
    SSL *ssl;
    const char *failure; /* static, or NULL */
};

/* With our versions and ciphers, and no certificate. */
SSL_CTX *tls_context_new(enum tls_role role, struct error *err);

struct tls_session *tls_session_of(SSL_CTX *context);
