#include "monitoring.h"

#include <stdio.h>
#include <uv.h>

#include "cluster/cluster.h"
#include "common/core/log.h"
#include "common/core/text.h"
#include "common/metrics/monitor.h"
#include "router.h"

static const double nanoseconds_per_second = 1e9;
static const double ms_per_second = 1e3;

static size_t open_requests;

static void collect(void)
{
    METRIC_SET(warren_http_requests_open, .value = (double)open_requests);
}

/* Without a broker or a host it still has answers to give, so it should keep its clients. */
static const char *find_obstacle(void)
{
    return redis_is_connected(cluster.redis) ? NULL : "Redis does not answer";
}

bool monitoring_start(struct error *err)
{
    static const struct monitor monitor = {"warren-gateway", collect, find_obstacle};
    return monitor_start(&monitor, err);
}

void monitoring_note_start(struct request *request)
{
    open_requests++;
    request->began_ns = uv_hrtime();
}

/* Only the route's own words are used: a client's would be unbounded, and a path may hold a token.
 */
void monitoring_note_end(const struct request *request, int status)
{
    open_requests--;
    const char *method = request->route == NULL ? "*" : request->route->method;
    const char *route = request->route == NULL ? "unknown" : request->route->pattern;
    double seconds = (double)(uv_hrtime() - request->began_ns) / nanoseconds_per_second;
    char code[sizeof("-2147483648")];
    snprintf(code, sizeof(code), "%d", status);
    METRIC_ADD(warren_http_requests_total, .value = 1, .labels = {method, route, code});
    METRIC_ADD(warren_http_request_duration_seconds, .value = seconds, .labels = {method, route});

    bool is_routine = text_equal(method, "GET") || text_equal(method, "*");
    log_for_request(is_routine ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, request->id,
                    "%s %s: %s in %.0f ms", method, route, code, seconds * ms_per_second);
}
