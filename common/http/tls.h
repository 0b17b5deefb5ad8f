/* TLS, from buffer to buffer. */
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

/* Each of these four appends to `wire` what must be sent, such as the handshake or an alert. */
void tls_greet(struct tls_session *session, struct buffer *wire); /* a client's first words */
enum tls_state tls_decrypt(struct tls_session *session, struct bytes received, struct buffer *plain,
                           struct buffer *wire);
bool tls_encrypt(struct tls_session *session, struct bytes plain, struct buffer *wire);
void tls_close(struct tls_session *session, struct buffer *wire);

/* Known by the time that the first plain byte arrives. */
bool tls_chose_http2(const struct tls_session *session);

/* Whether the handshake is over. For a client, the server's certificate has then been verified. */
bool tls_is_established(const struct tls_session *session);

/* Why it failed, or NULL. The text is static. */
const char *tls_failure(const struct tls_session *session);
