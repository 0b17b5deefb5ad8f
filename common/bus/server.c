/* A REP socket with a context for each request. A few contexts always wait for the next ones. */
#include "bus.h"

#include <inttypes.h>
#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>

#include "aio.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "transport.h"

enum {
    WAITING_CONTEXTS = 16,
    EXCHANGES_MAX = 32768,
    SEND_TIMEOUT_MS = 10000,
};

struct server {
    nng_socket socket;
    const struct bus_service *service;
    size_t exchange_count;
};

struct bus_exchange {
    struct server *server;
    nng_ctx nng;
    struct bus_aio aio;
    const struct call_kind *kind;
    void *request;
    char request_id[ID_MAX + 1];
    uint64_t began_ms;
};

static void destroy(struct bus_exchange *exchange)
{
    exchange->server->exchange_count--;
    nng_ctx_close(exchange->nng);
    bus_aio_free(&exchange->aio);
    free(exchange->request);
    free(exchange);
}

static void on_sent(void *context)
{
    struct bus_exchange *exchange = context;
    if (nng_aio_result(exchange->aio.nng) != 0) {
        nng_msg_free(nng_aio_get_msg(exchange->aio.nng));
    }
    destroy(exchange);
}

const struct bus_service *bus_service_of(const struct bus_exchange *exchange)
{
    return exchange->server->service;
}

static nng_msg *pack_failure(const struct error *err)
{
    struct error impossible;
    struct bus_answer answer = {.failure = failure_from_error(err)};
    return transport_pack(bus_answer_type(), &answer, &impossible);
}

static nng_msg *pack_reply(const struct message_type *type, const void *reply)
{
    AUTO_BUFFER body = {0};
    message_encode(type, reply, &body);
    struct error err;
    struct bus_answer answer = {.body = buffer_bytes(&body)};
    nng_msg *message = transport_pack(bus_answer_type(), &answer, &err);
    return message != NULL ? message : pack_failure(&err);
}

void bus_answer(struct bus_exchange *exchange, const void *reply, const struct error *err)
{
    nng_msg *message = err != NULL ? pack_failure(err) : pack_reply(exchange->kind->reply(), reply);
    exchange->aio.done = on_sent;
    nng_aio_set_msg(exchange->aio.nng, message);
    nng_aio_set_timeout(exchange->aio.nng, SEND_TIMEOUT_MS);
    nng_ctx_send(exchange->nng, exchange->aio.nng);
    if (!text_is_empty(exchange->request_id)) {
        log_for_request(LOG_LEVEL_INFO, exchange->request_id, "%s %s in %" PRIu64 " ms%s%s",
                        exchange->kind->name, err == NULL ? "succeeded" : "failed",
                        clock_steady_ms() - exchange->began_ms, err == NULL ? "" : ": ",
                        err == NULL ? "" : err->message);
    }
}

static const struct bus_route *find_route(const struct bus_service *service, uint64_t call)
{
    for (size_t i = 0; i < service->route_count; i++) {
        if (service->routes[i].call == call) {
            return &service->routes[i];
        }
    }
    return NULL;
}

static bool dispatch(struct bus_exchange *exchange, struct error *err)
{
    const struct bus_service *service = exchange->server->service;
    AUTO_FREE struct bus_request *envelope =
        transport_unpack(bus_request_type(), exchange->aio.nng, err);
    if (envelope == NULL) {
        return false;
    }
    if (exchange->server->exchange_count > EXCHANGES_MAX) {
        return error_set(err, ERR_UNAVAILABLE, "more than %d calls are in flight", EXCHANGES_MAX);
    }
    const struct bus_route *route = find_route(service, envelope->call);
    if (route == NULL) {
        return error_set(err, ERR_UNSUPPORTED, "call %" PRIu64 " is not served at this address",
                         envelope->call);
    }
    if (service->admit != NULL && !service->admit(envelope->epoch, err)) {
        return false;
    }
    exchange->kind = call_kind_of(route->call);
    text_store(exchange->request_id, sizeof(exchange->request_id), envelope->request_id);
    exchange->began_ms = clock_steady_ms();
    exchange->request = message_decode(exchange->kind->request(), envelope->body, err);
    if (exchange->request == NULL) {
        return false;
    }
    route->handle(exchange, exchange->request);
    return true;
}

static void await_request(struct server *server);

static void on_request(void *context)
{
    struct bus_exchange *exchange = context;
    await_request(exchange->server);
    struct error err;
    if (nng_aio_result(exchange->aio.nng) != 0) {
        destroy(exchange);
    } else if (!dispatch(exchange, &err)) {
        bus_answer(exchange, NULL, &err);
    }
}

static void await_request(struct server *server)
{
    struct bus_exchange *exchange = NEW(struct bus_exchange);
    exchange->server = server;
    server->exchange_count++;
    bus_must(nng_ctx_open(&exchange->nng, server->socket));
    bus_aio_init(&exchange->aio, on_request, exchange);
    nng_ctx_recv(exchange->nng, exchange->aio.nng);
}

bool bus_serve(const char *address, const struct bus_service *service, struct error *err)
{
    AUTO_TRANSPORT transport = {0};
    if (!transport_to_listen(address, service->callers, &transport, err)) {
        return false;
    }
    nng_socket socket;
    bus_must(nng_rep0_open(&socket));
    bus_must(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, BUS_MESSAGE_MAX));
    nng_listener listener;
    int result = nng_listener_create(&listener, socket, transport.url);
    if (result == 0 && transport.tls != NULL) {
        bus_must(nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, transport.tls));
        bus_must(nng_listener_set_bool(listener, NNG_OPT_TCP_KEEPALIVE, true));
    }
    if (result == 0) {
        result = nng_listener_start(listener, 0);
    }
    if (result != 0) {
        nng_close(socket);
        return transport_error(err, ERR_UNAVAILABLE, "listen on", address, result);
    }
    struct server *server = NEW(struct server);
    server->socket = socket;
    server->service = service;
    for (int i = 0; i < WAITING_CONTEXTS; i++) {
        await_request(server);
    }
    return true;
}
