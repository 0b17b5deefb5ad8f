/* The server's end of TLS, from buffer to buffer. */
#pragma once

#include "common/core/buffer.h"

/* A certificate chain and its key. */
struct tls_identity;

/* It lives for good. It watches both PEM files and takes up a new pair, but never a bad one. */
struct tls_identity *tls_identity_open(const char *certificate_path, const char *key_path,
                                       struct error *err);

struct tls_session;

struct tls_session *tls_session_new(struct tls_identity *identity);

/* Takes NULL. */
void tls_session_free(struct tls_session *session);

enum tls_state {
    TLS_OPEN,
    TLS_CLOSED_BY_PEER,
    TLS_FAILED,
};

/* Each of these three appends to `wire` what must be sent, such as the handshake or an alert. */
enum tls_state tls_decrypt(struct tls_session *session, struct bytes received, struct buffer *plain,
                           struct buffer *wire);
bool tls_encrypt(struct tls_session *session, struct bytes plain, struct buffer *wire);
void tls_close(struct tls_session *session, struct buffer *wire);

/* Known by the time that the first plain byte arrives. */
bool tls_chose_http2(const struct tls_session *session);
