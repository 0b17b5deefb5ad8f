#include "admission.h"

#include <ctype.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/headers.h"

/* Without port, brackets or final dot. NULL if it is malformed, or has another port. */
static char *host_of(const char *authority, uint16_t port)
{
    bool is_bracketed = authority[0] == '[';
    const char *start = authority + is_bracketed;
    size_t size = strcspn(start, is_bracketed ? "]" : ":");
    const char *rest = is_bracketed ? text_after(start + size, "]") : start + size;
    uint64_t given = port;
    if (rest == NULL || (size == 0 && authority[0] != '\0') ||
        (rest[0] != '\0' && (rest[0] != ':' || !text_to_number(rest + 1, UINT16_MAX, &given))) ||
        given != port || (is_bracketed && memchr(start, ':', size) == NULL)) {
        return NULL;
    }
    char *host = text_of_bytes(BYTES_OF(start, size - (size > 1 && start[size - 1] == '.')));
    for (char *letter = host; *letter != '\0'; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    return host;
}

static bool judge(const struct session *session, const char *authority, const char *method,
                  const char *target, struct verdict *verdict)
{
    AUTO_FREE char *host = host_of(authority, session->port);
    if (host == NULL) {
        return verdict_refuse(verdict, INSPECTION_RULE,
                              "the request is for %s, but its connection is to %s on port %d",
                              authority, session->host, session->port);
    }
    return flow_judge(session->flow, host, method, target, verdict);
}

bool admission_refuses_tunnel(const struct http_request *asked, struct verdict *verdict)
{
    if (asked->method == NULL || strcasecmp(asked->method, "CONNECT") != 0) {
        return false;
    }
    verdict_refuse(verdict, INSPECTION_RULE,
                   "CONNECT is refused, since a tunnel could lead anywhere. No proxy is needed: "
                   "connect to the host itself");
    return true;
}

const char *admission_override(const struct http_request *asked)
{
    for (size_t i = 0; i < asked->header_count; i++) {
        if (policy_header_overrides_method(asked->headers[i].name)) {
            return asked->headers[i].value;
        }
    }
    return NULL;
}

/* Origins differ on which method of a list counts, or of several headers. */
static bool check_override(const struct http_request *asked, const char *override,
                           struct verdict *verdict)
{
    bool is_one = header_is_token(bytes_of_text(override));
    for (size_t i = 0; is_one && i < asked->header_count; i++) {
        is_one = !policy_header_overrides_method(asked->headers[i].name) ||
                 text_equal(asked->headers[i].value, override);
    }
    return is_one || verdict_refuse(verdict, INSPECTION_RULE,
                                    "headers that override the method must name exactly one");
}

bool admission_judge(const struct session *session, const struct http_request *asked,
                     const char *target, struct verdict *verdict)
{
    if (admission_refuses_tunnel(asked, verdict)) {
        return false;
    }
    for (size_t i = 0; i < asked->header_count; i++) {
        const struct http_header *header = &asked->headers[i];
        /* The two differ when the target is a whole URL. */
        if (text_equal(header->name, "host") && !text_equal(header->value, asked->host) &&
            !judge(session, header->value, asked->method, target, verdict)) {
            return false;
        }
    }
    const char *override = admission_override(asked);
    if (override != NULL && !(check_override(asked, override, verdict) &&
                              judge(session, asked->host, override, target, verdict))) {
        return false;
    }
    return judge(session, asked->host, asked->method, target, verdict);
}
