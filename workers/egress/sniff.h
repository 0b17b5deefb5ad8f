/* What a connection's first bytes are, and which host they ask for. Pure.
 *
 * Whatever a lenient server could take for TLS or HTTP counts as that, since the rest is relayed
 * unread. */
#pragma once

#include "common/core/buffer.h"

enum {
    SNIFF_SIZE_MAX = 66 * KIB,
};

enum sniffed {
    SNIFFED_PART, /* the start of TLS or HTTP: hold it back until there is more */
    SNIFFED_TEXT, /* an unfinished line, which more bytes could still make a request */
    SNIFFED_TLS,
    SNIFFED_HTTP,
    SNIFFED_OTHER,
    SNIFFED_MALFORMED, /* TLS without a sound ClientHello, or too much of anything unfinished */
};

struct sniff {
    enum sniffed kind;
    char host[HOST_NAME_SIZE_MAX + 1];     /* from the SNI or Host, as host_normalise leaves it */
    char request[EGRESS_LOG_TEXT_MAX + 1]; /* the method and path */
    bool hides_name;                       /* the ClientHello holds an encrypted one */
};

void sniff_bytes(struct bytes first, struct sniff *sniff);

/* How many bytes at the start are PostgreSQL's requests for encryption, or the start of one. */
size_t sniff_postgres_prelude(struct bytes first);

/* Into HOST_NAME_SIZE_MAX + 1 bytes: lower case, no final dot, and "?" if it can be no host. */
void host_normalise(struct bytes given, char *host);
