/* The certificates that guests are shown, cached by authority and host. */
#pragma once

#include "common/host/identity.h"

enum {
    LEAVES_MAX = 2048,
};

/* The authority is in PEM. The result is borrowed until the next call. */
const struct parsed_identity *leaves_get(const char *ca_certificate, const char *ca_key,
                                         const char *host, struct error *err);
