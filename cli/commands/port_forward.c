#include <string.h>

#include "api/sandbox.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "forward/tunnel.h"
#include "syntax/values.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    MAPPINGS_MAX = 64,
    TUNNELS_MAX = 400, /* of two descriptors each, within the usual limit of 1024 */
};

static const char default_address[] = "127.0.0.1";

struct listener {
    uv_tcp_t socket;
    struct port_mapping ports;
    bool has_waiting_client;
};

static struct {
    struct id sandbox;
    struct listener listeners[MAPPINGS_MAX];
    size_t tunnel_count;
    bool sandbox_is_gone;
} forwarder;

static void on_tunnel_done(void *context, const struct error *err);

/* Beyond the limit, clients wait in the kernel's queue. */
static void accept_waiting_clients(void)
{
    for (size_t i = 0; i < MAPPINGS_MAX && forwarder.tunnel_count < TUNNELS_MAX; i++) {
        struct listener *listener = &forwarder.listeners[i];
        if (listener->has_waiting_client) {
            listener->has_waiting_client = false;
            forwarder.tunnel_count++;
            tunnel_accept((uv_stream_t *)&listener->socket, &forwarder.sandbox,
                          listener->ports.remote, on_tunnel_done, listener);
        }
    }
}

static void on_tunnel_done(void *context, const struct error *err)
{
    const struct listener *listener = context;
    if (err != NULL && err->code == ERR_NOT_FOUND) {
        forwarder.sandbox_is_gone = true;
    } else if (err != NULL) {
        report_note("a connection to port %u failed: %s", listener->ports.remote, err->message);
    }
    forwarder.tunnel_count--;
    accept_waiting_clients();
}

static void on_connection(uv_stream_t *socket, int status)
{
    struct listener *listener = socket->data;
    listener->has_waiting_client = status == 0;
    accept_waiting_clients();
}

static bool start_listening(struct listener *listener, const char *host, struct error *err)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
    if (uv_ip4_addr(host, listener->ports.local, &address.v4) != 0 &&
        uv_ip6_addr(host, listener->ports.local, &address.v6) != 0) {
        return error_set(err, ERR_INVALID, "--address: `%s` is not an IP address", host);
    }
    uv_tcp_init(uv_default_loop(), &listener->socket);
    listener->socket.data = listener;
    int result = uv_tcp_bind(&listener->socket, &address.any, 0);
    if (result == 0) {
        result = uv_listen((uv_stream_t *)&listener->socket, SOMAXCONN, on_connection);
    }
    if (result != 0) {
        return error_set(err, ERR_CONFLICT, "cannot listen on port %u: %s (:%u takes a free one)",
                         listener->ports.local, uv_strerror(result), listener->ports.remote);
    }
    uv_tcp_getsockname(&listener->socket, &address.any, &(int){sizeof(address)});
    listener->ports.local =
        ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return true;
}

static void announce(const struct listener *listener, const char *host)
{
    const struct port_mapping *ports = &listener->ports;
    bool is_v6 = strchr(host, ':') != NULL;
    json_auto_t *mapping = json_pack("{s:s, s:i, s:i}", "address", host, "local_port", ports->local,
                                     "remote_port", ports->remote);
    AUTO_FREE char *line = text_format("Forwarding %s%s%s:%u to port %u", is_v6 ? "[" : "", host,
                                       is_v6 ? "]" : "", ports->local, ports->remote);
    report_result(mapping, line);
}

static bool set_up(const struct arguments *arguments, struct error *err)
{
    const char *host =
        flag_given(arguments, "address") ? flag_value(arguments, "address") : default_address;
    size_t count = arguments->operand_count - 1;
    if (count > MAPPINGS_MAX) {
        return error_set(err, ERR_INVALID, "one command forwards at most %d ports", MAPPINGS_MAX);
    }
    for (size_t i = 0; i < count; i++) {
        if (!value_port_mapping(arguments->operands[i + 1], &forwarder.listeners[i].ports, err)) {
            return false;
        }
    }
    json_auto_t *sandbox = sandbox_find(arguments->operands[0], &forwarder.sandbox, err)
                               ? sandbox_get(&forwarder.sandbox, err)
                               : NULL;
    if (sandbox == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!start_listening(&forwarder.listeners[i], host, err)) {
            return false;
        }
    }
    interrupt_catch();
    for (size_t i = 0; i < count; i++) {
        announce(&forwarder.listeners[i], host);
    }
    return true;
}

static int forward_ports(const struct arguments *arguments)
{
    struct error err;
    if (!set_up(arguments, &err)) {
        return report_failure(&err);
    }
    if (!wait_until(&forwarder.sandbox_is_gone, 0, &err)) {
        return 0; /* Ctrl-C is the way to stop */
    }
    error_set(&err, ERR_NOT_FOUND, "the sandbox has been deleted");
    return report_failure(&err);
}

static const struct flag forward_flags[] = {
    {"address", 0, "IP", "Where to listen; whoever can reach it gets in (default: 127.0.0.1)"},
    {0},
};

const struct command_definition port_forward_command = {
    .name = "port-forward",
    .operands = "SANDBOX [LOCAL:]PORT...",
    .summary = "Reach a sandbox's TCP ports from this machine",
    .details = "It runs until Ctrl-C.\n\n"
               "Examples:\n"
               "  warren port-forward box 8000       the same port on both sides\n"
               "  warren port-forward box 8080:80    local port 8080 to the sandbox's 80\n"
               "  warren port-forward box :5432      from any free local port",
    .syntax = {{forward_flags}},
    .operands_min = 2,
    .operands_max = ANY_NUMBER,
    .run = forward_ports,
};
