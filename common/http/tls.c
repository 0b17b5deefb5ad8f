#include "tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    CHECK_FILES_INTERVAL_MS = 1000,
    RECORD_SIZE_MAX = 16 * KIB,
};

/* For TLS 1.2: forward secrecy and AEAD only, which HTTP/2 also demands. */
static const char CIPHERS[] = "ECDHE+AESGCM:ECDHE+CHACHA20";

/* In order of preference, each after its length. */
static const unsigned char PROTOCOLS[] = "\x02h2\x08http/1.1\x08http/1.0";

struct watched_file {
    char *path;
    struct stat seen;
};

struct tls_identity {
    SSL_CTX *context;
    struct timer *check_timer;

    /* While a check runs, these belong to its thread. */
    struct watched_file certificate;
    struct watched_file key;
    SSL_CTX *loaded;
};

struct tls_session {
    SSL *ssl;
};

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *context)
{
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_size, PROTOCOLS,
                                       sizeof(PROTOCOLS) - 1, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* Without this, OpenSSL would ask at the terminal. */
static int refuse_passphrase(char *passphrase, int capacity, int writing, void *context)
{
    return -1;
}

static bool fail_to_load(const char *what, const char *path, struct error *err)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_reason_error_string(code);
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code)) {
        return error_system(err, ERR_GET_REASON(code), "cannot read the TLS %s %s", what, path);
    }
    return error_set(err, ERR_INVALID, "cannot use %s as a TLS %s in unencrypted PEM: %s", path,
                     what, reason == NULL ? "unknown fault" : reason);
}

static bool configure(SSL_CTX *context, const char *certificate, const char *key, struct error *err)
{
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets need no memory */
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    if (SSL_CTX_set_cipher_list(context, CIPHERS) != 1) {
        return error_set(err, ERR_INTERNAL, "OpenSSL has none of the ciphers %s", CIPHERS);
    }
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1) {
        return fail_to_load("key", key, err);
    }
    if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1) {
        return fail_to_load("certificate", certificate, err);
    }
    return SSL_CTX_check_private_key(context) == 1 ||
           error_set(err, ERR_INVALID, "the TLS key %s does not match the certificate %s", key,
                     certificate);
}

static SSL_CTX *load(const struct tls_identity *identity, struct error *err)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (context == NULL) {
        error_set(err, ERR_INTERNAL, "OpenSSL cannot start");
    } else if (!configure(context, identity->certificate.path, identity->key.path, err)) {
        SSL_CTX_free(TAKE(context));
    }
    return context;
}

/* It follows links, because certbot and Kubernetes both renew a file by moving one. */
static bool notice_change(struct watched_file *file)
{
    struct stat before = file->seen;
    if (stat(file->path, &file->seen) != 0) {
        file->seen = (struct stat){0};
    }
    return before.st_ino != file->seen.st_ino || before.st_size != file->seen.st_size ||
           before.st_ctim.tv_sec != file->seen.st_ctim.tv_sec ||
           before.st_ctim.tv_nsec != file->seen.st_ctim.tv_nsec;
}

static bool load_if_changed(void *context, struct error *err)
{
    struct tls_identity *identity = context;
    bool certificate_changed = notice_change(&identity->certificate);
    bool key_changed = notice_change(&identity->key);
    if (!certificate_changed && !key_changed) {
        return true;
    }
    identity->loaded = load(identity, err);
    return identity->loaded != NULL;
}

static void on_checked(void *context, const struct error *err)
{
    struct tls_identity *identity = context;
    if (err != NULL) {
        log_warn("keeping the old TLS certificate: %s", err->message);
    } else if (identity->loaded != NULL) {
        SSL_CTX_free(identity->context); /* open sessions hold references of their own */
        identity->context = TAKE(identity->loaded);
        log_info("reloaded the TLS certificate %s", identity->certificate.path);
    }
    timer_start(identity->check_timer, CHECK_FILES_INTERVAL_MS);
}

static void check_files(void *context)
{
    work_run(load_if_changed, on_checked, context);
}

struct tls_identity *tls_identity_open(const char *certificate_path, const char *key_path,
                                       struct error *err)
{
    AUTO_FREE struct tls_identity *identity = NEW(struct tls_identity);
    identity->certificate.path = text_copy(certificate_path);
    identity->key.path = text_copy(key_path);
    notice_change(&identity->certificate);
    notice_change(&identity->key);
    identity->context = load(identity, err);
    if (identity->context == NULL) {
        free(identity->certificate.path);
        free(identity->key.path);
        return NULL;
    }
    identity->check_timer = timer_new(check_files, identity);
    timer_start(identity->check_timer, CHECK_FILES_INTERVAL_MS);
    return TAKE(identity);
}

struct tls_session *tls_session_new(struct tls_identity *identity)
{
    SSL *ssl = SSL_new(identity->context);
    BIO *incoming = BIO_new(BIO_s_mem());
    BIO *outgoing = BIO_new(BIO_s_mem());
    if (ssl == NULL || incoming == NULL || outgoing == NULL) {
        abort(); /* out of memory: see memory.h */
    }
    SSL_set_bio(ssl, incoming, outgoing);
    SSL_set_accept_state(ssl);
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
    return reason == SSL_ERROR_ZERO_RETURN ? TLS_CLOSED_BY_PEER : TLS_FAILED;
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
