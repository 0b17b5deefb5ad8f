#include "resolver.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <sys/stat.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "watch.h"

/* Debian 13's c-ares deprecates calls whose successors Debian 12's lacks. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
    QUERIES_PER_SANDBOX_MAX = 256,
    QUERIES_MAX = 16384, /* well under the 65536 ids that there are */
    TIMEOUT_MS = 2000,
    TRIES = 2,
    TICK_MS = 250,
};

struct lookup_wait {
    TAILQ_ENTRY(lookup_wait) link;
    struct query *query;
    resolved_fn done;
    void *context;
};

/* c-ares cannot cancel one, so it runs to its end even if nobody waits. */
struct query {
    struct resolver_share *share; /* NULL once it has left it */
    char *key;
    TAILQ_HEAD(, lookup_wait) waits;
    struct resolution result;
    struct buffer reply;
    struct error err;
    bool failed;
    struct task report;
};

struct resolver_socket {
    int fd;
    struct watch *watch;
};

static ares_channel channel;
static struct map sockets;
static size_t query_count;
static struct timer *tick;
static struct timespec configured_at;

static void on_ready(void *context, int events)
{
    int fd = ((struct resolver_socket *)context)->fd;
    ares_process_fd(channel, (events & WATCH_READ) != 0 ? fd : ARES_SOCKET_BAD,
                    (events & WATCH_WRITE) != 0 ? fd : ARES_SOCKET_BAD);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    AUTO_FREE char *key = text_format("%d", fd);
    struct resolver_socket *known = map_get(&sockets, key);
    if (known == NULL) {
        known = NEW(struct resolver_socket);
        *known = (struct resolver_socket){fd, watch_new(fd, on_ready, known)};
        map_put(&sockets, key, known);
    }
    watch_set(known->watch, (readable ? WATCH_READ : 0) | (writable ? WATCH_WRITE : 0));
    if (!readable && !writable) {
        watch_free(known->watch);
        free(map_remove(&sockets, key));
    }
}

static void on_tick(void *context)
{
    ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    if (query_count == 0) {
        timer_stop(tick);
    }
}

/* Reads resolv.conf, unless that is as it was. */
static bool configure(struct error *err)
{
    struct stat file = {0};
    stat("/etc/resolv.conf", &file);
    if (channel != NULL && file.st_ctim.tv_sec == configured_at.tv_sec &&
        file.st_ctim.tv_nsec == configured_at.tv_nsec) {
        return true;
    }
    configured_at = file.st_ctim;
    struct ares_options options = {
        .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
        .timeout = TIMEOUT_MS,
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
    };
    ares_channel fresh = NULL;
    int status = ares_init_options(&fresh, &options,
                                   ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                                       ARES_OPT_DOMAINS | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS) {
        return error_set(err, ERR_INTERNAL, "cannot set up DNS: %s", ares_strerror(status));
    }
    if (!text_is_empty(settings.egress_resolvers) &&
        ares_set_servers_ports_csv(fresh, settings.egress_resolvers) != ARES_SUCCESS) {
        ares_destroy(fresh);
        return error_invalid(err, "egress-resolvers",
                             "--egress-resolvers takes ADDRESS[:PORT], separated by commas");
    }
    if (channel != NULL) {
        ares_destroy(channel);
    }
    channel = fresh;
    return true;
}

bool resolver_start(struct error *err)
{
    ares_library_init(ARES_LIB_INIT_ALL);
    tick = timer_new(on_tick, NULL);
    return configure(err);
}

static void report(void *context)
{
    AUTO_FREE struct query *query = context;
    if (query->share != NULL) {
        map_remove(&query->share->queries, query->key);
    }
    while (!TAILQ_EMPTY(&query->waits)) {
        AUTO_FREE struct lookup_wait *wait = TAILQ_FIRST(&query->waits);
        TAILQ_REMOVE(&query->waits, wait, link);
        wait->done(wait->context, &query->result, query->failed ? &query->err : NULL);
    }
    query_count--;
    buffer_free(&query->reply);
    free(query->key);
}

static void finish(struct query *query, int status)
{
    query->failed = status != ARES_SUCCESS && status != ARES_ENODATA;
    if (status == ARES_ENOTFOUND) {
        error_set(&query->err, ERR_NOT_FOUND, "there is no such name");
    } else if (query->failed) {
        error_set(&query->err, ERR_UPSTREAM, "its lookup failed: %s", ares_strerror(status));
    }
    task_defer(&query->report, report, query);
}

static void collect(const struct ares_addrinfo *found, int family, struct resolution *result)
{
    for (const struct ares_addrinfo_node *node = found->nodes; node != NULL; node = node->ai_next) {
        if (node->ai_family == family && result->count < RESOLVED_ADDRESSES_MAX) {
            network_of_address(node->ai_addr, &result->addresses[result->count++]);
        }
    }
}

static void on_addresses(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
    struct query *query = context;
    if (found != NULL) {
        collect(found, AF_INET, &query->result);
        collect(found, AF_INET6, &query->result);
        ares_freeaddrinfo(found);
    }
    finish(query, status);
}

static void on_records(void *context, int status, int timeouts, unsigned char *reply, int size)
{
    struct query *query = context;
    if (reply != NULL) {
        buffer_append(&query->reply, BYTES_OF(reply, (size_t)size));
        query->result.reply = buffer_bytes(&query->reply);
    }
    finish(query, status);
}

/* A sandbox may have no more than is left for all others. Its rate may go into debt by one burst,
 * since the guest's query for the same name has just been counted. */
static bool has_room(struct resolver_share *share)
{
    size_t own = map_count(&share->queries);
    return own <= QUERIES_PER_SANDBOX_MAX && own + query_count <= QUERIES_MAX &&
           bucket_balance(&share->rate, clock_steady_ms()) > -share->rate.burst;
}

static void send_query(struct query *query, const char *name, unsigned type)
{
    struct error err;
    if (query_count == 1) {
        timer_repeat(tick, TICK_MS);
        if (!configure(&err)) {
            log_warn("%s", err.message);
        }
    }
    if (network_parse(name, &query->result.addresses[0])) {
        query->result.count = 1;
        finish(query, ARES_SUCCESS);
    } else if (!has_room(query->share)) {
        finish(query, ARES_ECANCELLED);
        error_set(&query->err, ERR_RATE_LIMITED, "the sandbox is looking up too many names");
    } else if (type == RESOLVE_ALL_ADDRESSES || type == ns_t_a) {
        const struct ares_addrinfo_hints hints = {
            .ai_flags = ARES_AI_NOSORT,
            .ai_family = type == ns_t_a ? AF_INET : AF_UNSPEC,
        };
        bucket_spend(&query->share->rate, type == RESOLVE_ALL_ADDRESSES);
        ares_getaddrinfo(channel, name, NULL, &hints, on_addresses, query);
    } else {
        ares_query(channel, name, ns_c_in, (int)type, on_records, query);
    }
}

struct lookup_wait *resolver_ask(struct resolver_share *share, const char *name, unsigned type,
                                 resolved_fn done, void *context)
{
    AUTO_FREE char *key = text_format("%u %s", type, name);
    struct query *query = map_get(&share->queries, key);
    if (query == NULL) {
        query = NEW(struct query);
        query->share = share;
        query->key = TAKE(key);
        TAILQ_INIT(&query->waits);
        map_put(&share->queries, query->key, query);
        query_count++;
        send_query(query, name, type);
    }
    struct lookup_wait *wait = NEW(struct lookup_wait);
    *wait = (struct lookup_wait){.query = query, .done = done, .context = context};
    TAILQ_INSERT_TAIL(&query->waits, wait, link);
    return wait;
}

void resolver_cancel(struct lookup_wait *wait)
{
    if (wait != NULL) {
        TAILQ_REMOVE(&wait->query->waits, wait, link);
        free(wait);
    }
}

void resolver_share_close(struct resolver_share *share)
{
    MAP_FOREACH(struct query, query, &share->queries) {
        query->share = NULL;
    }
    map_clear(&share->queries);
}
