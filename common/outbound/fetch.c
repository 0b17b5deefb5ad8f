#include "fetch.h"

#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "multi.h"
#include "own_address.h"

enum {
    CONNECT_TIMEOUT_MS = 10000,
    STALL_SECONDS = 30,
    AUTHORITIES_KEEP_SECONDS = 300,
    STATUS_OK = 200,
    FIRST_STATUS_PAST_SUCCESS = 300,
};

struct fetching {
    CURL *easy;
    struct curl_slist *headers;
    const struct address_rule *rule;
    struct error refusal;
    bool has_dialled;
    struct buffer response;
    size_t response_max;
    bool (*on_body)(void *context, long status, struct bytes bytes);
    bool is_cut_short;
    char reason[CURL_ERROR_SIZE];
    fetch_fn done;
    void *context;
};

static size_t take_response(char *data, size_t unit, size_t size, void *context)
{
    struct fetching *fetching = context;
    struct fetch_response so_far = {0};
    curl_easy_getinfo(fetching->easy, CURLINFO_RESPONSE_CODE, &so_far.status);
    if (fetching->on_body != NULL && fetch_succeeded(&so_far)) {
        return fetching->on_body(fetching->context, so_far.status, BYTES_OF(data, size)) ? size : 0;
    }
    size_t taken = MIN(size, fetching->response_max - fetching->response.size);
    buffer_append(&fetching->response, BYTES_OF(data, taken));
    fetching->is_cut_short = taken < size;
    return taken;
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *peer)
{
    struct fetching *fetching = context;
    if (fetching->rule != NULL &&
        !address_rule_check(fetching->rule, &peer->addr, address_is_own(&peer->addr),
                            &fetching->refusal)) {
        return CURL_SOCKET_BAD;
    }
    fetching->has_dialled = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static void respond(const struct fetching *fetching)
{
    struct fetch_response response = {
        .body = buffer_bytes(&fetching->response),
        .is_cut_short = fetching->is_cut_short,
        .handle = fetching->easy,
    };
    curl_easy_getinfo(fetching->easy, CURLINFO_RESPONSE_CODE, &response.status);
    char *location = NULL;
    curl_easy_getinfo(fetching->easy, CURLINFO_REDIRECT_URL, &location);
    response.location = location != NULL ? location : "";
    curl_off_t seconds = 0; /* Debian 12's libcurl makes it negative for a date in the past */
    curl_easy_getinfo(fetching->easy, CURLINFO_RETRY_AFTER, &seconds);
    response.retry_after_ms = (uint64_t)MAX(0, MIN(seconds, INT32_MAX)) * 1000;
    fetching->done(fetching->context, &response, NULL);
}

/* `release` frees the handle. */
static void conclude(struct fetching *fetching, CURLcode result, void (*release)(CURL *easy))
{
    if (result == CURLE_OK || fetching->is_cut_short) {
        respond(fetching);
    } else if (fetching->refusal.code != 0 && !fetching->has_dialled) {
        fetching->done(fetching->context, NULL, &fetching->refusal);
    } else {
        struct error err;
        error_set(&err, ERR_UNAVAILABLE, "%s",
                  text_is_empty(fetching->reason) ? curl_easy_strerror(result) : fetching->reason);
        fetching->done(fetching->context, NULL, &err);
    }
    release(fetching->easy);
    curl_slist_free_all(fetching->headers);
    buffer_free(&fetching->response);
    free(fetching);
}

static void on_end(void *context, CURLcode result)
{
    conclude(context, result, multi_release);
}

static void add_header(struct fetching *fetching, const char *line)
{
    fetching->headers = curl_slist_append(fetching->headers, line);
}

static void set_connection(struct fetching *fetching, const struct fetch_request *request)
{
    CURL *easy = fetching->easy;
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or a timeout would wait for the resolver */
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, fetching);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    if (request->timeout_ms > 0) {
        curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    } else {
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    }
    if (request->rule != NULL) {
        /* A connection that is open already, say to the blob store, would get past the rule. */
        curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
        curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    }
}

static void set_authorities(CURL *easy)
{
    const char *file = getenv("SSL_CERT_FILE");
    if (!text_is_empty(file)) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, file);
        return;
    }
    /* The system's folder repeats its bundle. While one is set, libcurl keeps nothing, and parses
     * the whole bundle for each connection, on the loop. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, (long)AUTHORITIES_KEEP_SECONDS);
}

static void set_signature(struct fetching *fetching, const struct s3_keys *keys)
{
    AUTO_FREE char *provider = text_format("aws:amz:%s:s3", keys->region);
    curl_easy_setopt(fetching->easy, CURLOPT_AWS_SIGV4, provider);
    curl_easy_setopt(fetching->easy, CURLOPT_USERNAME, keys->access_key);
    curl_easy_setopt(fetching->easy, CURLOPT_PASSWORD, keys->secret_key);
    add_header(fetching, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
}

static struct fetching *prepare(const struct fetch_request *request, fetch_fn done, void *context)
{
    struct fetching *fetching = NEW(struct fetching);
    CURL *easy = curl_easy_init();
    *fetching = (struct fetching){
        .easy = easy,
        .rule = request->rule,
        .response_max = request->response_max,
        .on_body = request->on_body,
        .done = done,
        .context = context,
    };
    set_connection(fetching, request);
    set_authorities(easy);
    if (request->keys != NULL) {
        set_signature(fetching, request->keys);
    }
    for (const char *const *line = request->headers; line != NULL && *line != NULL; line++) {
        add_header(fetching, *line);
    }
    if (text_equal(request->method, "PUT") || text_equal(request->method, "POST")) {
        const void *body = request->body.size > 0 ? (const void *)request->body.data : "";
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    }
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, fetching->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "warren/" WARREN_VERSION);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, fetching->reason);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_response);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetching);
    return fetching;
}

void fetch(const struct fetch_request *request, fetch_fn done, void *context)
{
    struct fetching *fetching = prepare(request, done, context);
    multi_add(fetching->easy, on_end, fetching);
}

static int check_stop(void *stop, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                      curl_off_t sent)
{
    return stop != NULL && atomic_load((const atomic_bool *)stop);
}

void fetch_blocking(const struct fetch_request *request, const atomic_bool *stop, fetch_fn done,
                    void *context)
{
    struct fetching *fetching = prepare(request, done, context);
    curl_easy_setopt(fetching->easy, CURLOPT_XFERINFOFUNCTION, check_stop);
    curl_easy_setopt(fetching->easy, CURLOPT_XFERINFODATA, stop);
    curl_easy_setopt(fetching->easy, CURLOPT_NOPROGRESS, 0L);
    conclude(fetching, curl_easy_perform(fetching->easy), curl_easy_cleanup);
}

bool fetch_succeeded(const struct fetch_response *response)
{
    return response->status >= STATUS_OK && response->status < FIRST_STATUS_PAST_SUCCESS;
}

char *fetch_header(const struct fetch_response *response, const char *name)
{
    AUTO_BUFFER values = {0};
    struct curl_header *header = NULL;
    for (size_t i = 0;
         curl_easy_header(response->handle, name, i, CURLH_HEADER, -1, &header) == CURLHE_OK; i++) {
        buffer_printf(&values, "%s%s", i == 0 ? "" : ", ", header->value);
    }
    return text_copy(buffer_text(&values));
}

bool fetch_check_url(const char *url, struct error *err)
{
    if (text_after(url, "http://") == NULL && text_after(url, "https://") == NULL) {
        return error_set(err, ERR_INVALID, "the URL must begin with http:// or https://");
    }
    CURLU *parsed = curl_url();
    CURLUcode result = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_cleanup(parsed);
    return result == CURLUE_OK ||
           error_set(err, ERR_INVALID, "the URL is malformed: %s", curl_url_strerror(result));
}
