#include "adopt.h"

#include "common/core/memory.h"
#include "either.h"

struct http_adopted {
    struct connection_set set; /* first, so that the connection leads back here */
    struct connection *connection;
    void (*on_closed)(void *context, const char *tls_failure);
};

static void on_closed(void *context, const struct connection *connection)
{
    AUTO_FREE struct http_adopted *adopted = (struct http_adopted *)connection->set;
    adopted->on_closed(context, connection->tls == NULL ? NULL : tls_failure(connection->tls));
}

struct http_adopted *http_adopt(const struct http_adoption *adoption)
{
    struct http_adopted *adopted = NEW(struct http_adopted);
    adopted->on_closed = adoption->on_closed;
    adopted->set.options = adoption->options;
    adopted->set.meter = adoption->meter;
    adopted->set.on_closed = on_closed;
    adopted->connection = connection_open(&adopted->set, adoption->fd, "", adoption->tls);
    http_serve_either(adopted->connection);
    connection_feed(adopted->connection, adoption->received);
    return adopted;
}

void http_adopted_resume(struct http_adopted *adopted)
{
    connection_resume(adopted->connection);
}

void http_adopted_cut(struct http_adopted *adopted)
{
    connection_reset(adopted->connection);
}
