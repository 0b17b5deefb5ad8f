/* Makes X.509 certificates: for the bus, and for the egress gateway's inspection of TLS. Keys are
 * P-256, and the certificates pass the strictest clients' checks. */
#pragma once

#include <openssl/types.h>

#include "common/core/buffer.h"

/* Both in PEM, each under 1 KiB. Starts zeroed. */
struct identity {
    struct buffer key;
    struct buffer certificate;
};

/* A new key, certified for `name` by `issuer`, for ten years. Without an issuer it is an authority,
 * whose name is at most 64 bytes. It takes under a millisecond. */
bool identity_issue(const char *name, const struct identity *issuer, struct identity *identity,
                    struct error *err);

void identity_free(struct identity *identity);

/* The same, as OpenSSL holds it. Starts zeroed, and its owner frees it even after a failure. */
struct parsed_identity {
    EVP_PKEY *key;
    X509 *certificate;
};

bool identity_parse(struct bytes certificate, struct bytes key, struct parsed_identity *identity,
                    struct error *err);

/* A new key, certified for a server with that DNS name or IP address. */
bool identity_issue_for_server(const char *host, const struct parsed_identity *issuer, int days,
                               struct parsed_identity *identity, struct error *err);

void parsed_identity_free(struct parsed_identity *identity);
