#include "tls_proxy.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "tls_context.h"

static const char DEBIAN_AUTHORITIES[] = "/etc/ssl/certs/ca-certificates.crt";

struct tls_proxy {
    SSL_CTX *server;
    SSL_CTX *client;
};

/* From one file. OpenSSL would read a folder of them only as they are needed. */
static bool load_authorities(SSL_CTX *client, struct error *err)
{
    const char *chosen = getenv("SSL_CERT_FILE");
    if (!text_is_empty(chosen)) {
        return SSL_CTX_load_verify_file(client, chosen) == 1 ||
               error_set(err, ERR_INVALID, "cannot read certificates from SSL_CERT_FILE, %s",
                         chosen);
    }
    const char *path =
        access(DEBIAN_AUTHORITIES, R_OK) == 0 ? DEBIAN_AUTHORITIES : X509_get_default_cert_file();
    if (SSL_CTX_load_verify_file(client, path) != 1) {
        log_warn("no server will be trusted: install ca-certificates, or set SSL_CERT_FILE");
    }
    return true;
}

struct tls_proxy *tls_proxy_open(struct error *err)
{
    SSL_CTX *server = tls_context_new(TLS_AS_SERVER, err);
    SSL_CTX *client = tls_context_new(TLS_AS_CLIENT, err);
    if (server == NULL || client == NULL || !load_authorities(client, err)) {
        SSL_CTX_free(server);
        SSL_CTX_free(client);
        return NULL;
    }
    /* A ticket from under one certificate would be good under any other. */
    SSL_CTX_set_options(server, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(server, 0);
    SSL_CTX_set_verify(client, SSL_VERIFY_PEER, NULL);
    struct tls_proxy *proxy = NEW(struct tls_proxy);
    proxy->server = server;
    proxy->client = client;
    return proxy;
}

struct tls_session *tls_proxy_accept(struct tls_proxy *proxy, const struct parsed_identity *leaf,
                                     struct error *err)
{
    struct tls_session *session = tls_session_of(proxy->server);
    if (SSL_use_cert_and_key(session->ssl, leaf->certificate, leaf->key, NULL, 1) != 1) {
        error_set(err, ERR_INTERNAL, "OpenSSL refuses the certificate");
        tls_session_free(TAKE(session));
    }
    return session;
}

static bool expect_host(SSL *ssl, const char *host)
{
    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(expected, host) == 1) {
        return true; /* an address is never sent as a server name */
    }
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* To OpenSSL, no name means any, and a leading dot any name below. */
    return host[0] != '\0' && host[0] != '.' &&
           X509_VERIFY_PARAM_set1_host(expected, host, 0) == 1 &&
           SSL_set_tlsext_host_name(ssl, host) == 1;
}

struct tls_session *tls_proxy_connect(struct tls_proxy *proxy, const char *host, bool offers_http2,
                                      struct error *err)
{
    const char *protocols = offers_http2 ? "\x02h2\x08http/1.1" : "\x08http/1.1";
    struct tls_session *session = tls_session_of(proxy->client);
    if (!expect_host(session->ssl, host) ||
        SSL_set_alpn_protos(session->ssl, (const uint8_t *)protocols,
                            (unsigned)strlen(protocols)) != 0) {
        error_set(err, ERR_INVALID, "no certificate can be checked against the name `%s`", host);
        tls_session_free(TAKE(session));
    }
    return session;
}
