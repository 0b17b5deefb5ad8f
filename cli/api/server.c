#include "server.h"

#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "up/owner.h"
#include "up/paths.h"

enum {
    ENV_FILE_MAX = 64 * KIB,
    KEY_MAX = 1024,
    CONNECT_TIMEOUT_S = 10,
    /* With the kernel's nine probes, a silent peer is given up after about a minute. */
    KEEPALIVE_IDLE_S = 15,
    KEEPALIVE_INTERVAL_S = 5,
};

struct server server;

/* A shell word whose only quoting is '...' and backslashes. */
static char *unquote(const char *word)
{
    AUTO_BUFFER value = {0};
    bool quoted = false;
    for (; *word != '\0' && (quoted || strchr(" \t\r\n", *word) == NULL); word++) {
        if (*word == '\'') {
            quoted = !quoted;
            continue;
        }
        if (!quoted && word[0] == '\\' && word[1] != '\0') {
            word++;
        }
        buffer_append(&value, BYTES_OF(word, 1));
    }
    return text_of_bytes(buffer_bytes(&value));
}

static char *exported_value(const char *script, const char *name)
{
    AUTO_FREE char *lines = text_format("\n%s", script);
    AUTO_FREE char *start = text_format("\nexport %s=", name);
    const char *found = strstr(lines, start);
    return found == NULL ? NULL : unquote(found + strlen(start));
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1) {
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ||
               address.s_addr == INADDR_ANY;
    }
    const char *last_label = strrchr(host, '.') == NULL ? host : strrchr(host, '.') + 1;
    return text_equal(host, "[::1]") || strcasecmp(last_label, "localhost") == 0;
}

static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    char *copy = curl_url_get(url, part, &text, 0) == CURLUE_OK ? text_copy(text) : NULL;
    curl_free(text);
    return copy;
}

static bool set_url(struct server *found, const char *text, struct error *err)
{
    CURLU *url = curl_url();
    bool parsed = curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
    AUTO_FREE char *whole = url_part(url, CURLUPART_URL);
    curl_url_cleanup(url);
    if (!parsed || host == NULL || whole == NULL || strpbrk(whole, "@?#") != NULL ||
        !(text_equal(scheme, "http") || text_equal(scheme, "https"))) {
        return error_set(err, ERR_INVALID,
                         "the server's URL must have the form http://HOST:PORT or https://HOST");
    }
    for (size_t end = strlen(whole); whole[end - 1] == '/'; end--) {
        whole[end - 1] = '\0';
    }
    found->url = TAKE(whole);
    found->is_loopback = is_loopback(host);
    return true;
}

/* Takes from an env file what is still missing. An absent or foreign file gives nothing. */
static void discover(struct server *found, const char *folder, const char *path_in_folder)
{
    if (text_is_empty(folder) || (found->url != NULL && found->key != NULL)) {
        return;
    }
    AUTO_FREE char *path = text_format("%s/%s", folder, path_in_folder);
    AUTO_BUFFER script = {0};
    struct error ignored;
    if (!file_read(path, ENV_FILE_MAX, &script, &ignored)) {
        return;
    }
    AUTO_FREE char *url = exported_value(buffer_text(&script), "WARREN_URL");
    struct server local = {0};
    if (url != NULL && set_url(&local, url, &ignored) &&
        (found->url == NULL || text_equal(found->url, local.url))) {
        local.key = found->key != NULL ? text_copy(found->key)
                                       : exported_value(buffer_text(&script), "WARREN_API_KEY");
        server_free(found);
        *found = local;
    } else {
        server_free(&local);
    }
}

static bool fits_in_header(const char *key)
{
    for (const char *character = key; *character != '\0'; character++) {
        if (*character <= ' ' || *character > '~') {
            return false;
        }
    }
    return strlen(key) <= KEY_MAX;
}

/* The first start builds an image, which takes minutes. */
static bool local_server_is_starting(void)
{
    struct error ignored;
    AUTO_FREE char *data_dir = path_of_setting(getenv("WARREN_DATA_DIR"), USUAL_DATA_DIR, &ignored);
    return data_dir != NULL && owner_find(data_dir) != 0;
}

bool server_find(const char *url_flag, struct server *found, struct error *err)
{
    *found = (struct server){0};
    const char *url = url_flag != NULL ? url_flag : getenv("WARREN_URL");
    if ((url_flag != NULL || !text_is_empty(url)) && !set_url(found, url, err)) {
        return error_wrap(err, url_flag != NULL ? "--url" : "WARREN_URL");
    }
    const char *key = getenv("WARREN_API_KEY");
    found->key = text_is_empty(key) ? NULL : text_copy(key);

    const char *state_home = getenv("XDG_STATE_HOME");
    if (text_is_empty(state_home)) {
        discover(found, getenv("HOME"), ".local/state/warren/env");
    } else {
        discover(found, state_home, "warren/env");
    }
    discover(found, getenv("HOME"), USUAL_DATA_DIR "/env");
    discover(found, SYSTEM_DATA_DIR, "env");

    if (found->url == NULL && local_server_is_starting()) {
        error_set(err, ERR_UNAVAILABLE,
                  "`warren up` is not serving yet: wait until it prints \"Warren is ready\"");
    } else if (found->url == NULL && access(SYSTEM_DATA_DIR "/env", F_OK) == 0) {
        error_set(err, ERR_UNAUTHORIZED,
                  "only root can read this host's key in " SYSTEM_DATA_DIR
                  "/env: use sudo, or set WARREN_URL and WARREN_API_KEY");
    } else if (found->url == NULL) {
        error_set(err, ERR_UNAVAILABLE,
                  "no server found: start one with `warren up`, or set WARREN_URL and "
                  "WARREN_API_KEY");
    } else if (text_is_empty(found->key)) {
        error_set(err, ERR_UNAUTHORIZED, "no key for %s: set WARREN_API_KEY", found->url);
    } else if (!fits_in_header(found->key)) {
        error_set(err, ERR_UNAUTHORIZED,
                  "WARREN_API_KEY is not a key: look for a stray space or line break");
    } else {
        return true;
    }
    server_free(found);
    return false;
}

void server_free(struct server *found)
{
    free(TAKE(found->url));
    free(TAKE(found->key));
}

CURL *server_open(const char *path, char reason[CURL_ERROR_SIZE])
{
    CURL *easy = curl_easy_init();
    if (easy == NULL) {
        abort(); /* out of memory */
    }
    AUTO_FREE char *url = text_format("%s%s", server.url, path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, reason);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "warren/" WARREN_VERSION);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* WebSockets need it, and on HTTP/2 libcurl hoards what arrives for a paused transfer. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_IDLE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_INTERVAL_S);
    if (server.is_loopback) {
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    }
    const char *authorities = getenv("SSL_CERT_FILE");
    if (!text_is_empty(authorities)) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, authorities);
    }
    return easy;
}

bool server_failure(CURLcode code, const char *reason, struct error *err)
{
    const char *cause = text_is_empty(reason) ? curl_easy_strerror(code) : reason;
    switch (code) {
    case CURLE_COULDNT_CONNECT:
        if (server.is_loopback) {
            return error_set(err, ERR_UNAVAILABLE,
                             "nothing is running at %s: start a server with `warren up`",
                             server.url);
        }
        return error_set(err, ERR_UNAVAILABLE, "cannot reach %s: %s", server.url, cause);
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return error_set(err, ERR_UNAVAILABLE, "cannot reach %s: %s", server.url, cause);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return error_set(err, ERR_PROTOCOL,
                         "cannot trust %s: %s (SSL_CERT_FILE names a private authority)",
                         server.url, cause);
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return error_set(err, ERR_PROTOCOL, "cannot talk to %s: %s", server.url, cause);
    case CURLE_OPERATION_TIMEDOUT:
        return error_set(err, ERR_TIMEOUT, "%s does not answer: %s", server.url, cause);
    default:
        return error_set(err, ERR_DISCONNECTED, "lost the connection to %s: %s", server.url, cause);
    }
}
