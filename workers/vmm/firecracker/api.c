#include "api.h"

#include <fcntl.h>
#include <sys/param.h>

#include "common/core/list.h"
#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/outbound/multi.h"
#include "vmm/console.h"

enum {
    ANSWER_MAX = 64 * KIB,
    FIRST_STATUS_PAST_SUCCESS = 300,
    RECONNECT_MS = 10,
};

struct request {
    STAILQ_ENTRY(request) link;
    const char *method;
    char *path;
    char *body; /* or NULL */
};

struct api {
    const char *folder;
    STAILQ_HEAD(, request) queue; /* the first is in flight */
    struct curl_slist *headers;
    struct timer *reconnect;
    api_fn done;
    void *context;

    CURL *easy;
    int folder_fd; /* a socket's address is too short for the folder's path */
    struct buffer answer;
};

void api_queue(struct api *api, const char *method, const char *path, json_t *body)
{
    struct request *request = NEW(struct request);
    request->method = method;
    request->path = text_copy(path);
    request->body = body == NULL ? NULL : json_dumps(body, JSON_COMPACT);
    json_decref(body);
    STAILQ_INSERT_TAIL(&api->queue, request, link);
}

void api_describe(const struct api *api, struct buffer *out)
{
    const struct request *request = NULL;
    STAILQ_FOREACH(request, &api->queue, link) {
        buffer_printf(out, "%s %s\n", request->path, request->body == NULL ? "" : request->body);
    }
}

static void drop_first(struct api *api)
{
    struct request *request = STAILQ_FIRST(&api->queue);
    STAILQ_REMOVE_HEAD(&api->queue, link);
    free(request->path);
    free(request->body);
    free(request);
}

static void drop_queue(struct api *api)
{
    while (!STAILQ_EMPTY(&api->queue)) {
        drop_first(api);
    }
}

static void end_transfer(struct api *api)
{
    if (api->easy != NULL) {
        multi_release(TAKE(api->easy));
    }
    descriptor_release(&api->folder_fd);
    buffer_free(&api->answer);
}

static void refuse(struct api *api, long status, const json_t *answer)
{
    const struct request *request = STAILQ_FIRST(&api->queue);
    const char *fault = json_string_value(json_object_get(answer, "fault_message"));
    AUTO_BUFFER reason = {0};
    console_excerpt(bytes_of_text(fault == NULL ? "no reason" : fault), ERROR_MESSAGE_MAX, &reason);
    struct error err;
    error_set(&err, ERR_INTERNAL, "Firecracker refused %s %s (%ld): %s", request->method,
              request->path, status, buffer_text(&reason));
    drop_queue(api);
    api->done(api->context, NULL, &err);
}

static void send_first(void *context);

static void on_answer(void *context, CURLcode result)
{
    struct api *api = context;
    long status = 0;
    curl_easy_getinfo(api->easy, CURLINFO_RESPONSE_CODE, &status);
    json_auto_t *answer = json_loads(buffer_text(&api->answer), 0, NULL);
    end_transfer(api);
    if (result == CURLE_COULDNT_CONNECT) {
        /* Its socket has a name for a moment before it listens. */
        timer_start(api->reconnect, RECONNECT_MS);
    } else if (result != CURLE_OK) {
        log_debug("Firecracker's API in %s: %s", api->folder, curl_easy_strerror(result));
    } else if (status >= FIRST_STATUS_PAST_SUCCESS) {
        refuse(api, status, answer);
    } else if (STAILQ_NEXT(STAILQ_FIRST(&api->queue), link) != NULL) {
        drop_first(api);
        send_first(api);
    } else {
        drop_queue(api);
        api->done(api->context, answer, NULL);
    }
}

static size_t take_answer(char *data, size_t unit, size_t size, void *context)
{
    struct api *api = context;
    size_t taken = MIN(size, ANSWER_MAX - api->answer.size);
    buffer_append(&api->answer, BYTES_OF(data, taken));
    return taken;
}

static void send_first(void *context)
{
    struct api *api = context;
    const struct request *request = STAILQ_FIRST(&api->queue);
    api->folder_fd = open(api->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *socket = text_format("/proc/self/fd/%d/" API_SOCKET_FILE, api->folder_fd);
    AUTO_FREE char *url = text_format("http://localhost%s", request->path);
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, socket);
    /* The same path may name another VMM's socket next time. */
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body != NULL) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, api->headers);
    }
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_answer);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, api);
    api->easy = easy;
    multi_add(easy, on_answer, api);
}

void api_send(struct api *api, api_fn done)
{
    api->done = done;
    send_first(api);
}

struct api *api_new(const char *folder, void *context)
{
    struct api *api = NEW(struct api);
    api->folder = folder;
    STAILQ_INIT(&api->queue);
    api->headers = curl_slist_append(NULL, "Content-Type: application/json");
    api->reconnect = timer_new(send_first, api);
    api->context = context;
    api->folder_fd = -1;
    return api;
}

void api_free(struct api *api)
{
    end_transfer(api);
    drop_queue(api);
    curl_slist_free_all(api->headers);
    timer_free(api->reconnect);
    free(api);
}
