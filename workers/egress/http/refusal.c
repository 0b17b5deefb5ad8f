#include "refusal.h"

#include <http_parser.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"

static const char GRPC_PERMISSION_DENIED[] = "7";
static const char GRPC_UNAVAILABLE[] = "14";

/* A gRPC client shows its user this header, and never a body. */
static void send_as_grpc(struct http_exchange *exchange, int status, const char *text)
{
    AUTO_FREE char *message = url_encode(text);
    http_add_header(exchange, "content-type", "application/grpc");
    http_add_header(exchange, "grpc-status",
                    status == HTTP_STATUS_FORBIDDEN ? GRPC_PERMISSION_DENIED : GRPC_UNAVAILABLE);
    http_add_header(exchange, "grpc-message", message);
    http_start(exchange, status, HTTP_STREAMED);
}

static void send_as_text(struct http_exchange *exchange, int status, const char *text)
{
    AUTO_FREE char *line = text_format("%s\n", text);
    struct bytes body = bytes_of_text(line);
    http_add_header(exchange, "content-type", "text/plain; charset=utf-8");
    http_add_header(exchange, "x-content-type-options", "nosniff");
    http_start(exchange, status, (int64_t)body.size);
    http_write(exchange, body);
}

void refusal_send(struct http_exchange *exchange, int status, const char *rule, const char *reason)
{
    AUTO_FREE char *text =
        rule != NULL
            ? text_format("The sandbox's egress gateway refused this request: %s (rule: %s)",
                          reason, rule)
            : text_format("The sandbox's egress gateway could not complete this request: %s",
                          reason);
    http_add_header(exchange, "x-warren-egress", rule != NULL ? "refused" : "failed");
    http_add_header(exchange, "cache-control", "no-store");
    if (status == HTTP_STATUS_SERVICE_UNAVAILABLE) {
        http_add_header(exchange, "retry-after", "1");
    }
    const struct http_request *asked = http_request_of(exchange);
    if (asked->is_http2 &&
        text_after(http_header(asked, "content-type"), "application/grpc") != NULL) {
        send_as_grpc(exchange, status, text);
    } else {
        send_as_text(exchange, status, text);
    }
    http_finish(exchange);
}
