#include "monitor.h"

#include "common/core/clock.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "common/http/http.h"
#include "process.h"

enum {
    /* Scrapers and probes are few, and must not take the daemon's descriptors. */
    CONNECTIONS_MAX = 32,
    MS_PER_SECOND = 1000,
};

static const struct monitor *watched;
static struct http_server *server;

static const char *find_obstacle(void)
{
    return watched->obstacle == NULL ? NULL : watched->obstacle();
}

void monitor_scrape(struct buffer *out)
{
    METRIC_SET(warren_ready, .value = find_obstacle() == NULL);
    process_collect_metrics();
    watched->collect();
    metrics_write(out);
}

static void reply(struct http_exchange *exchange, int status, const char *content_type,
                  const struct buffer *body)
{
    http_add_header(exchange, "content-type", content_type);
    http_add_header(exchange, "x-content-type-options", "nosniff");
    http_start(exchange, status, (int64_t)body->size);
    http_write(exchange, buffer_bytes(body));
    http_finish(exchange);
}

static void reply_line(struct http_exchange *exchange, int status, const char *line)
{
    AUTO_BUFFER body = {0};
    buffer_printf(&body, "%s\n", line);
    reply(exchange, status, "text/plain; charset=utf-8", &body);
}

static void on_request(void *context, struct http_exchange *exchange)
{
    const struct http_request *request = http_request_of(exchange);
    if (!text_equal(request->method, "GET") && !text_equal(request->method, "HEAD")) {
        http_add_header(exchange, "allow", "GET, HEAD");
        reply_line(exchange, 405, "this port takes only GET and HEAD");
    } else if (text_equal(request->path, "/metrics")) {
        AUTO_BUFFER body = {0};
        monitor_scrape(&body);
        reply(exchange, 200, METRICS_CONTENT_TYPE, &body);
    } else if (text_equal(request->path, "/livez")) {
        reply_line(exchange, 200, "ok");
    } else if (text_equal(request->path, "/readyz")) {
        const char *obstacle = find_obstacle();
        reply_line(exchange, obstacle == NULL ? 200 : 503, obstacle == NULL ? "ok" : obstacle);
    } else {
        reply_line(exchange, 404, "this port serves /metrics, /livez and /readyz");
    }
}

static void on_refused(void *context, struct http_exchange *exchange, int status,
                       const struct error *err)
{
    reply_line(exchange, status, err->message);
}

bool monitor_start(const struct monitor *monitor, struct error *err)
{
    watched = monitor;
    METRIC_SET(warren_build_info, .value = 1, .labels = {monitor->program, WARREN_VERSION});
    METRIC_SET(process_start_time_seconds, .value = (double)clock_unix_ms() / MS_PER_SECOND);
    if (text_is_empty(settings.metrics_listen)) {
        return true;
    }
    const struct http_server_options options = {
        .listen = settings.metrics_listen,
        .on_request = on_request,
        .on_refused = on_refused,
        .limits.max_connections = CONNECTIONS_MAX,
    };
    server = http_server_open(&options, err);
    return server != NULL || error_wrap(err, "--metrics-listen");
}
