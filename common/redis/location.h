/* Where Redis's master is. A URL has one of these forms:
 *
 *   unix://PATH
 *   redis://[[USER]:PASSWORD@]HOST[:PORT]
 *   redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT],HOST[:PORT],.../MASTER
 *
 * The user and password are percent-encoded, and are offered to the sentinels too. An IPv6 address
 * stands in brackets. No error repeats the URL, which may hold the password. */
#pragma once

#include "common/core/error.h"

enum {
    REDIS_SERVERS_MAX = 16,
};

struct redis_server {
    char host[ADDRESS_MAX + 1]; /* or a socket's path */
    int port;                   /* 0 for a socket */
};

struct redis_location {
    char user[LABEL_MAX + 1];
    char password[ADDRESS_MAX + 1];
    char master_name[LABEL_MAX + 1]; /* if set, the servers are sentinels */
    struct redis_server servers[REDIS_SERVERS_MAX];
    size_t server_count;
    size_t turn;
    struct redis_server master;
};

bool redis_location_parse(const char *url, struct redis_location *location, struct error *err);

/* Sets `master`, with a numeric address. It blocks on DNS and on one sentinel; the next call asks
 * the next sentinel, and takes the next of a name's addresses. */
bool redis_location_find(struct redis_location *location, struct error *err);

/* The words of the AUTH command, borrowed, and their count: 0 if there is no password. */
int redis_location_login(const struct redis_location *location, const char *words[3]);
