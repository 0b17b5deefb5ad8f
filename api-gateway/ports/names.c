#include "names.h"

#include <stdio.h>
#include <string.h>

#include "cluster/sandboxes.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"

enum {
    LABEL_LENGTH = 32,
};

struct id sandbox_label(const char *sandbox_id)
{
    struct id label = {0};
    size_t length = 0;
    const char *uuid = text_after(sandbox_id, SANDBOX_ID_PREFIX);
    for (; !text_is_empty(uuid) && length < LABEL_LENGTH; uuid++) {
        if (*uuid != '-') {
            label.text[length++] = *uuid;
        }
    }
    return label;
}

bool sandbox_id_of_label(const char *label, struct id *sandbox_id)
{
    if (strlen(label) != LABEL_LENGTH) {
        return false;
    }
    /* A UUID's groups have 8, 4, 4, 4 and 12 digits. */
    snprintf(sandbox_id->text, sizeof(sandbox_id->text),
             SANDBOX_ID_PREFIX "%.8s-%.4s-%.4s-%.4s-%.12s", label, label + 8, label + 12,
             label + 16, label + 20);
    return id_is_valid(sandbox_id->text, SANDBOX_ID_PREFIX);
}

char *port_domain(const struct http_request *http)
{
    if (!text_is_empty(settings.domain)) {
        return text_copy(settings.domain);
    }
    const char *host = http->host;
    const char *bracket = strrchr(host, ']');
    const char *after_address = bracket != NULL ? bracket + 1 : host + strspn(host, "0123456789.");
    bool is_address = after_address[0] == '\0' || after_address[0] == ':';
    return is_address ? text_format("localhost%s", after_address) : text_copy(host);
}

const char *client_scheme(const struct http_request *http)
{
    bool secure = http->secure || text_equal(http_header(http, "x-forwarded-proto"), "https");
    return secure ? "https" : "http";
}

char *port_url(const struct http_request *http, const char *sandbox_id, uint16_t port)
{
    AUTO_FREE char *domain = port_domain(http);
    return text_format("%s://%u-%s.%s", client_scheme(http), port, sandbox_label(sandbox_id).text,
                       domain);
}
