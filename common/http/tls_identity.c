/* A server's certificate and key, from files that are watched. */
#include <openssl/err.h>
#include <sys/stat.h>

#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "tls_context.h"

enum {
    CHECK_FILES_INTERVAL_MS = 1000,
};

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
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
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
    SSL_CTX *context = tls_context_new(TLS_AS_SERVER, err);
    if (context != NULL &&
        !configure(context, identity->certificate.path, identity->key.path, err)) {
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
    return tls_session_of(identity->context);
}
