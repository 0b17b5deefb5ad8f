#include "readiness.h"

#include <curl/curl.h>
#include <jansson.h>
#include <stdio.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"

enum {
    ANSWER_TIMEOUT_MS = 2000,
    ANSWER_MAX = 4 * 1024 * 1024,
};

static size_t collect(char *data, size_t size, size_t count, void *context)
{
    struct buffer *body = context;
    if (body->size + size * count > ANSWER_MAX) {
        return 0;
    }
    buffer_append(body, BYTES_OF(data, size * count));
    return size * count;
}

static CURLcode call(const char *method, const char *url, const char *key, struct buffer *body)
{
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, key);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ANSWER_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    /* We dial our own gateway by its address, and know it by its own chain instead of a name. */
    if (!text_is_empty(settings.tls_certificate)) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings.tls_certificate);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    CURLcode result = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    return result;
}

static CURLcode fetch_nodes(const char *url, const char *key, struct buffer *body)
{
    AUTO_FREE char *nodes_url = text_format("%s/v1/nodes", url);
    return call("GET", nodes_url, key, body);
}

static const char *text_in(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static bool is_meant(const json_t *node, const char *name)
{
    return json_is_true(json_object_get(node, "connected")) &&
           (name == NULL || text_equal(text_in(node, "name"), name));
}

static void count_node(const json_t *node, struct readiness *readiness)
{
    if (json_is_true(json_object_get(node, "ready"))) {
        readiness->ready_workers++;
    } else if (!text_is_empty(text_in(node, "problem"))) {
        readiness->worker_has_problem = true;
        snprintf(readiness->obstacle, sizeof(readiness->obstacle), "%s: %s", text_in(node, "name"),
                 text_in(node, "problem"));
    }
}

void readiness_ask(const char *url, const char *key, const char *name, struct readiness *readiness)
{
    *readiness = (struct readiness){.obstacle = "a worker has not reported ready"};
    AUTO_BUFFER body = {0};
    CURLcode result = fetch_nodes(url, key, &body);
    json_t *answer = json_loads(buffer_text(&body), 0, NULL);
    const json_t *nodes = json_object_get(answer, "data");
    if (!json_is_array(nodes)) {
        snprintf(readiness->obstacle, sizeof(readiness->obstacle), "the gateway: %s",
                 result != CURLE_OK ? curl_easy_strerror(result) : buffer_text(&body));
    }
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        if (is_meant(json_array_get(nodes, i), name)) {
            count_node(json_array_get(nodes, i), readiness);
        }
    }
    json_decref(answer);
}

size_t readiness_evacuate(const char *url, const char *key, const char *name)
{
    AUTO_BUFFER body = {0};
    fetch_nodes(url, key, &body);
    json_auto_t *answer = json_loads(buffer_text(&body), 0, NULL);
    size_t left = 0;
    size_t index = 0;
    const json_t *node = NULL;
    json_array_foreach(json_object_get(answer, "data"), index, node) {
        if (is_meant(node, name)) {
            AUTO_FREE char *node_url =
                text_format("%s/v1/nodes/%s:evacuate", url, text_in(node, "name"));
            AUTO_BUFFER ignored = {0};
            call("POST", node_url, key, &ignored);
            left += (size_t)json_integer_value(json_object_get(node, "sandboxes"));
        }
    }
    return left;
}
