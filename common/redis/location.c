#include "location.h"

#include <hiredis/hiredis.h>
#include <netdb.h>
#include <string.h>
#include <sys/time.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"

enum {
    REDIS_PORT = 6379,
    SENTINEL_PORT = 26379,
};

static const struct timeval sentinel_timeout = {.tv_sec = 1};

static bool decode_into(char *destination, size_t capacity, const char *encoded)
{
    AUTO_FREE char *decoded = url_decode(bytes_of_text(encoded), false);
    if (decoded == NULL || strlen(decoded) >= capacity) {
        return false;
    }
    text_store(destination, capacity, decoded);
    return true;
}

static bool parse_login(char *login, struct redis_location *location)
{
    const char *user = strsep(&login, ":");
    return login != NULL && decode_into(location->user, sizeof(location->user), user) &&
           decode_into(location->password, sizeof(location->password), login);
}

static bool parse_server(char *text, uint64_t port, struct redis_server *server)
{
    const char *host = NULL;
    if (text[0] == '[') {
        host = strsep(&text, "]") + 1;
        if (text == NULL || !text_is_empty(strsep(&text, ":"))) {
            return false;
        }
    } else {
        host = strsep(&text, ":");
    }
    if (text != NULL && !text_to_number(text, UINT16_MAX, &port)) {
        return false;
    }
    text_store(server->host, sizeof(server->host), host);
    server->port = (int)port;
    return !text_is_empty(host) && port != 0;
}

static bool parse_network(char *rest, bool has_sentinels, struct redis_location *location)
{
    char *at = strrchr(rest, '@');
    if (at != NULL) {
        *at = '\0';
        if (!parse_login(rest, location)) {
            return false;
        }
        rest = at + 1;
    }
    char *servers = strsep(&rest, "/");
    while (servers != NULL) {
        if (location->server_count == (has_sentinels ? REDIS_SERVERS_MAX : 1) ||
            !parse_server(strsep(&servers, ","), has_sentinels ? SENTINEL_PORT : REDIS_PORT,
                          &location->servers[location->server_count++])) {
            return false;
        }
    }
    if (!has_sentinels) {
        return text_is_empty(rest) || text_equal(rest, "0"); /* the only database that we use */
    }
    return !text_is_empty(rest) &&
           decode_into(location->master_name, sizeof(location->master_name), rest);
}

bool redis_location_parse(const char *url, struct redis_location *location, struct error *err)
{
    *location = (struct redis_location){0};
    const char *path = text_after(url, "unix://");
    const char *direct = text_after(url, "redis://");
    const char *sentinels = text_after(url, "redis+sentinel://");
    if (!text_is_empty(path)) {
        text_store(location->master.host, sizeof(location->master.host), path);
        return true;
    }
    if (text_after(url, "rediss") != NULL) {
        return error_invalid(err, "redis", "--redis: TLS is not supported; use a private network");
    }
    AUTO_FREE char *rest = text_copy(direct != NULL ? direct : sentinels != NULL ? sentinels : "");
    return parse_network(rest, sentinels != NULL, location) ||
           error_invalid(err, "redis",
                         "--redis is not unix://PATH, redis://[[USER]:PASSWORD@]HOST[:PORT] or "
                         "redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT],.../MASTER");
}

int redis_location_login(const struct redis_location *location, const char *words[3])
{
    if (text_is_empty(location->password)) {
        return 0;
    }
    int count = 0;
    words[count++] = "AUTH";
    if (!text_is_empty(location->user)) {
        words[count++] = location->user;
    }
    words[count++] = location->password;
    return count;
}

static void release_connection(redisContext **connection)
{
    redisFree(*connection);
}

static void release_reply(redisReply **reply)
{
    freeReplyObject(*reply);
}

static bool ask_sentinel(const struct redis_location *location, const struct redis_server *sentinel,
                         struct redis_server *master, struct error *err)
{
    redisContext *connection __attribute__((cleanup(release_connection))) =
        redisConnectWithTimeout(sentinel->host, sentinel->port, sentinel_timeout);
    redisReply *reply __attribute__((cleanup(release_reply))) = NULL;
    if (connection == NULL) {
        abort();
    }
    if (connection->err == 0 && redisSetTimeout(connection, sentinel_timeout) == REDIS_OK) {
        const char *words[3];
        int count = redis_location_login(location, words);
        if (count > 0) {
            /* A sentinel that has no password refuses this, and answers all the same. */
            freeReplyObject(redisCommandArgv(connection, count, words, NULL));
        }
        reply =
            redisCommand(connection, "SENTINEL GET-MASTER-ADDR-BY-NAME %s", location->master_name);
    }
    uint64_t port = 0;
    if (reply == NULL || reply->elements != 2 || reply->element[0]->str == NULL ||
        !text_to_number(reply->element[1]->str, UINT16_MAX, &port)) {
        const char *cause = reply == NULL ? connection->errstr : reply->str;
        return error_set(err, ERR_UNAVAILABLE, "the sentinel %s:%d names no master `%s`: %s",
                         sentinel->host, sentinel->port, location->master_name,
                         cause == NULL ? "it does not know that name" : cause);
    }
    text_store(master->host, sizeof(master->host), reply->element[0]->str);
    master->port = (int)port;
    return true;
}

static bool resolve(struct redis_server *server, size_t turn, struct error *err)
{
    struct addrinfo *addresses = NULL;
    int result =
        getaddrinfo(server->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (result != 0) {
        return error_set(err, ERR_UNAVAILABLE, "cannot resolve %s: %s", server->host,
                         gai_strerror(result));
    }
    const struct addrinfo *chosen = addresses;
    for (size_t step = 0; step < turn % REDIS_SERVERS_MAX; step++) {
        chosen = chosen->ai_next == NULL ? addresses : chosen->ai_next;
    }
    getnameinfo(chosen->ai_addr, chosen->ai_addrlen, server->host, sizeof(server->host), NULL, 0,
                NI_NUMERICHOST);
    freeaddrinfo(addresses);
    return true;
}

bool redis_location_find(struct redis_location *location, struct error *err)
{
    if (location->server_count == 0) {
        return true;
    }
    size_t turn = location->turn++;
    const struct redis_server *server = &location->servers[turn % location->server_count];
    location->master = *server;
    return (text_is_empty(location->master_name) ||
            ask_sentinel(location, server, &location->master, err)) &&
           resolve(&location->master, turn, err);
}
