#include "node_identity.h"

#include <string.h>

#include "common/bus/bus.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"

/* NULL on one machine, where the socket's folder keeps strangers out. */
static const char *node_secret;

bool node_identity_setup(struct error *err)
{
    if (!bus_address_is_remote(settings.worker_listen)) {
        return true;
    }
    node_secret = credential_read(CREDENTIAL_NODE_SECRET, err);
    return node_secret != NULL;
}

static bool is_revoked(const char *name)
{
    AUTO_FREE char *list = text_copy(settings.revoked_nodes);
    for (char *rest = list; rest != NULL;) {
        if (text_equal(strsep(&rest, ", "), name)) {
            return true;
        }
    }
    return false;
}

bool node_identity_check_token(const char *name, const char *token, struct error *err)
{
    if (is_revoked(name)) {
        return error_set(err, ERR_FORBIDDEN, "the broker refuses the node `%s`", name);
    }
    return node_secret == NULL || secrets_equal(token, node_token(node_secret, name).hex) ||
           error_set(err, ERR_UNAUTHORIZED, "the token is not that of the node `%s`", name);
}

bool node_identity_check(const struct heartbeat *beat, struct error *err)
{
    const struct node_info *info = &beat->info;
    if (!node_identity_check_token(info->name, beat->token, err)) {
        return false;
    }
    if (node_secret == NULL) {
        return true;
    }
    /* Only TLS proves who answers there, and a path would name a socket on the dialler's host. */
    return (bus_address_is_remote(info->order_address) &&
            bus_address_is_remote(info->stream_address)) ||
           error_set(err, ERR_INVALID, "a worker that joins over TCP must listen on TCP");
}
