#include "multi.h"

#include <uv.h>

#include "common/core/loop.h"
#include "common/core/memory.h"

struct completion {
    multi_fn done;
    void *context;
};

static CURLM *multi;
static struct timer *multi_timer;

static struct completion *completion_of(CURL *easy)
{
    char *completion = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &completion);
    return (struct completion *)completion;
}

static void advance(curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(multi, socket, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &count)) != NULL;) {
        const struct completion *completion = completion_of(message->easy_handle);
        completion->done(completion->context, message->data.result);
    }
}

static void on_socket_ready(uv_poll_t *watcher, int status, int events)
{
    int socket = -1;
    uv_fileno((uv_handle_t *)watcher, &socket);
    /* After a reset, a read still finds the refusal that came before it, and then the error. */
    int ready = status < 0 ? UV_READABLE | UV_WRITABLE : events;
    if (status < 0) {
        uv_poll_start(watcher, ready, on_socket_ready); /* libuv has stopped it */
    }
    advance(socket, (ready & UV_READABLE ? CURL_CSELECT_IN : 0) |
                        (ready & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_watcher_closed(uv_handle_t *watcher)
{
    free(watcher);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *unused, void *known)
{
    uv_poll_t *watcher = known;
    if (wanted == CURL_POLL_REMOVE) {
        if (watcher != NULL) {
            uv_close((uv_handle_t *)watcher, on_watcher_closed);
        }
        return 0;
    }
    if (watcher == NULL) {
        watcher = NEW(uv_poll_t);
        uv_poll_init_socket(uv_default_loop(), watcher, socket);
        curl_multi_assign(multi, socket, watcher);
    }
    int events =
        (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0);
    uv_poll_start(watcher, events, on_socket_ready);
    return 0;
}

static void on_multi_timer(void *unused)
{
    advance(CURL_SOCKET_TIMEOUT, 0);
}

static int set_multi_timer(CURLM *unused_multi, long delay_ms, void *unused)
{
    if (delay_ms < 0) {
        timer_stop(multi_timer);
    } else {
        timer_start(multi_timer, (uint64_t)delay_ms);
    }
    return 0;
}

static void open_multi(void)
{
    if (multi != NULL) {
        return;
    }
    multi = curl_multi_init();
    multi_timer = timer_new(on_multi_timer, NULL);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_multi_timer);
}

void multi_limit_connections(long count)
{
    open_multi();
    curl_multi_setopt(multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, count);
}

void multi_add(CURL *easy, multi_fn done, void *context)
{
    open_multi();
    struct completion *completion = NEW(struct completion);
    *completion = (struct completion){done, context};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, completion);
    curl_multi_add_handle(multi, easy);
}

void multi_release(CURL *easy)
{
    free(completion_of(easy));
    curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
}
