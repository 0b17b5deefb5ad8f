/* Makes X.509 certificates for the bus. */
#pragma once

#include "common/core/buffer.h"

/* Both in PEM. Starts zeroed. */
struct identity {
    struct buffer key;
    struct buffer certificate;
};

/* A new P-256 key, certified for `name` by `issuer`. Without an issuer it is an authority. */
bool identity_issue(const char *name, const struct identity *issuer, struct identity *identity,
                    struct error *err);

void identity_free(struct identity *identity);
