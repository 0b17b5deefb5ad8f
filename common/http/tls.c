#include <openssl/err.h>
#include <string.h>

#include "common/core/memory.h"
#include "tls_context.h"

enum {
    RECORD_SIZE_MAX = 16 * KIB,
};

/* For TLS 1.2: forward secrecy and AEAD only, which HTTP/2 also demands. */
static const char CIPHERS[] = "ECDHE+AESGCM:ECDHE+CHACHA20";

/* In order of preference, each after its length. */
static const unsigned char PROTOCOLS[] = "\x02h2\x08http/1.1\x08http/1.0";

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *context)
{
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_size, PROTOCOLS,
                                       sizeof(PROTOCOLS) - 1, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL_CTX *tls_context_new(enum tls_role role, struct error *err)
{
    SSL_CTX *context =
        SSL_CTX_new(role == TLS_AS_SERVER ? TLS_server_method() : TLS_client_method());
    if (context == NULL) {
        error_set(err, ERR_INTERNAL, "OpenSSL cannot start");
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets need no memory */
    if (role == TLS_AS_CLIENT) {
        return context; /* with the system's ciphers, since servers are not ours to choose */
    }
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    if (SSL_CTX_set_cipher_list(context, CIPHERS) != 1) {
        error_set(err, ERR_INTERNAL, "OpenSSL has none of the ciphers %s", CIPHERS);
        SSL_CTX_free(TAKE(context));
    }
    return context;
}

struct tls_session *tls_session_of(SSL_CTX *context)
{
    SSL *ssl = SSL_new(context);
    BIO *incoming = BIO_new(BIO_s_mem());
    BIO *outgoing = BIO_new(BIO_s_mem());
    if (ssl == NULL || incoming == NULL || outgoing == NULL) {
        abort(); /* out of memory: see memory.h */
    }
    SSL_set_bio(ssl, incoming, outgoing);
    if (SSL_is_server(ssl)) {
        SSL_set_accept_state(ssl);
    } else {
        SSL_set_connect_state(ssl);
    }
    struct tls_session *session = NEW(struct tls_session);
    session->ssl = ssl;
    return session;
}

void tls_session_free(struct tls_session *session)
{
    if (session != NULL) {
        SSL_free(session->ssl);
        free(session);
    }
}

static void take_outgoing(struct tls_session *session, struct buffer *wire)
{
    BIO *outgoing = SSL_get_wbio(session->ssl);
    size_t size = BIO_ctrl_pending(outgoing);
    if (size > 0 && BIO_read_ex(outgoing, buffer_reserve(wire, size), size, &size) == 1) {
        wire->size += size;
    }
}

static void note_failure(struct tls_session *session)
{
    long verdict = SSL_get_verify_result(session->ssl);
    const char *reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                              : ERR_reason_error_string(ERR_peek_error());
    session->failure = reason == NULL ? "unknown fault" : reason;
}

void tls_greet(struct tls_session *session, struct buffer *wire)
{
    ERR_clear_error();
    SSL_do_handshake(session->ssl);
    take_outgoing(session, wire);
}

enum tls_state tls_decrypt(struct tls_session *session, struct bytes received, struct buffer *plain,
                           struct buffer *wire)
{
    uint8_t record[RECORD_SIZE_MAX];
    size_t size = 0;
    ERR_clear_error();
    if (BIO_write_ex(SSL_get_rbio(session->ssl), received.data, received.size, &size) != 1) {
        return TLS_FAILED;
    }
    while (SSL_read_ex(session->ssl, record, sizeof(record), &size) == 1) {
        buffer_append(plain, BYTES_OF(record, size));
    }
    int reason = SSL_get_error(session->ssl, 0);
    take_outgoing(session, wire);
    if (reason == SSL_ERROR_WANT_READ) {
        return TLS_OPEN;
    }
    if (reason == SSL_ERROR_ZERO_RETURN) {
        return TLS_CLOSED_BY_PEER;
    }
    note_failure(session);
    return TLS_FAILED;
}

bool tls_encrypt(struct tls_session *session, struct bytes plain, struct buffer *wire)
{
    size_t written = 0;
    ERR_clear_error();
    bool succeeded = SSL_write_ex(session->ssl, plain.data, plain.size, &written) == 1;
    take_outgoing(session, wire);
    return succeeded;
}

void tls_close(struct tls_session *session, struct buffer *wire)
{
    if (SSL_is_init_finished(session->ssl)) {
        SSL_shutdown(session->ssl);
        take_outgoing(session, wire);
    }
}

bool tls_chose_http2(const struct tls_session *session)
{
    const unsigned char *name = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(session->ssl, &name, &size);
    return size == strlen("h2") && memcmp(name, "h2", size) == 0;
}

bool tls_is_established(const struct tls_session *session)
{
    return SSL_is_init_finished(session->ssl);
}

const char *tls_failure(const struct tls_session *session)
{
    return session->failure;
}
