#include "either.h"

#include <string.h>
#include <sys/param.h>

#include "http1.h"
#include "http2.h"

static const char PREFACE_START[] = "PRI * ";

static bool may_be_plain_http2(const struct connection *connection)
{
    const struct buffer *input = &connection->input;
    return connection->set->options.is_proxy && connection->tls == NULL && input->size > 0 &&
           memcmp(input->data, PREFACE_START, MIN(input->size, strlen(PREFACE_START))) == 0;
}

/* Until its first bytes, a connection has this stand-in for a protocol. */
static void choose_protocol(void *session)
{
    struct connection *connection = session;
    bool may_be_http2 = may_be_plain_http2(connection);
    size_t needed = may_be_http2 ? strlen(PREFACE_START) : 1;
    if (connection->input.size < needed && !connection->input_ended) {
        return;
    }
    if (may_be_http2 || (connection->tls != NULL && tls_chose_http2(connection->tls))) {
        http2_serve(connection);
    } else {
        http1_serve(connection);
    }
    connection->protocol->advance(connection->session);
}

static void on_silence(void *session)
{
    connection_close_now(session);
}

static void on_closed_unused(void *session)
{
}

void http_serve_either(struct connection *connection)
{
    static const struct protocol undecided = {choose_protocol, on_silence, on_closed_unused};
    connection->protocol = &undecided;
    connection->session = connection;
    connection_set_deadline(connection, connection->set->options.limits.head_timeout_ms);
}
