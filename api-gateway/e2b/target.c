#include "target.h"

#include <ctype.h>
#include <string.h>

#include "common/core/text.h"
#include "ports/names.h"

enum {
    DNS_LABEL_MAX = 63,
};

static bool read_port(const char *text, uint16_t *port)
{
    uint64_t number = 0;
    if (!text_to_number(text, UINT16_MAX, &number) || number == 0) {
        return false;
    }
    *port = (uint16_t)number;
    return true;
}

/* The whole form must fit, since the API's own name may be something like 10-0-0-1.example. */
static bool read_host(const char *host, struct e2b_target *target)
{
    size_t length = strcspn(host, ".");
    if (length > DNS_LABEL_MAX || host[length] != '.') {
        return false;
    }
    char name[DNS_LABEL_MAX + 1] = "";
    for (size_t i = 0; i < length; i++) {
        name[i] = (char)tolower((unsigned char)host[i]);
    }
    char *label = name;
    const char *port = strsep(&label, "-");
    struct id sandbox_id;
    if (label == NULL || !sandbox_id_of_label(label, &sandbox_id) ||
        !read_port(port, &target->port)) {
        return false;
    }
    text_store(target->label, sizeof(target->label), label);
    return true;
}

struct e2b_target e2b_target_of(const struct http_request *http)
{
    struct e2b_target target = {.routing = ROUTED_NOWHERE};
    const char *label = http_header(http, "e2b-sandbox-id");
    const char *port = http_header(http, "e2b-sandbox-port");
    if (read_host(http->host, &target)) {
        target.routing = ROUTED_BY_HOST;
    } else if (label != NULL && port != NULL && read_port(port, &target.port)) {
        target.routing = ROUTED_BY_HEADERS;
        text_store(target.label, sizeof(target.label), label);
    } else if (label != NULL || port != NULL) {
        target.routing = ROUTED_BADLY;
    }
    return target;
}
