/* A REQ socket for each peer, since choosing the socket is the only way to choose the peer, and a
 * context for each call in flight.
 *
 * A peer that is frozen or cut off keeps its connection, and a call may rightly take minutes. So
 * while calls wait, a quiet peer is probed. If it fails that, its connection is dropped, which ends
 * those calls and lets their repeats go elsewhere. NNG would wait for ever, too, on a peer that
 * falls silent in TLS's handshake, so a dial that takes too long is begun again. */
#include "bus.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "aio.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "transport.h"

enum {
    PEERS_MAX = 16,
    CONNECT_WAIT_MS = 1000,
    RECONNECT_MIN_MS = 20,
    RECONNECT_MAX_MS = 500,
    WATCH_INTERVAL_MS = 500,
    PROBE_TIMEOUT_MS = 1500,
    DIAL_TIMEOUT_MS = 30000, /* a broker may have a whole fleet to greet at once */
};

struct peer {
    char *address;
    nng_socket socket;
    nng_dialer dialer;
    uint64_t away_ms; /* watched without a connection, since it was last dialled */
    /* These two are set on NNG's threads. */
    atomic_int connections;
    atomic_uint pipe_id;
    size_t waiting_calls;
    bool heard; /* since the last look */
    bool probing;
};

struct bus_client {
    struct peer *peers;
    size_t peer_count;
    size_t current;
    enum bus_role peer_role;
    char *peer_name;
    uint64_t epoch;
    struct timer *watch; /* NULL where there is no better connection to be had */
    bool watching;
    TAILQ_HEAD(, pending_call) calls;
    size_t references; /* the owner's, and one for each call in flight */
};

struct pending_call {
    TAILQ_ENTRY(pending_call) link;
    struct bus_client *client;
    size_t peer;
    const struct call_kind *kind;
    nng_duration timeout_ms;
    nng_ctx nng;
    struct bus_aio aio;
    struct task refusal;
    struct error err;
    reply_fn done;
    void *context;
};

/* The sockets go last: NNG would free one even while await_answer is still using it. */
static void release(struct bus_client *client)
{
    if (--client->references > 0) {
        return;
    }
    for (size_t i = 0; i < client->peer_count; i++) {
        nng_close(client->peers[i].socket);
        free(client->peers[i].address);
    }
    free(client->peers);
    free(client->peer_name);
    free(client);
}

static void count_connection(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    struct peer *peer = context;
    atomic_fetch_add(&peer->connections, event == NNG_PIPE_EV_ADD_PRE ? 1 : -1);
    if (event == NNG_PIPE_EV_ADD_PRE) {
        atomic_store(&peer->pipe_id, pipe.id);
    }
}

static void watch_peers(void *context);

static bool dial(const struct bus_client *client, struct peer *peer, struct error *err)
{
    AUTO_TRANSPORT transport = {0};
    if (!transport_to_dial(peer->address, client->peer_role, client->peer_name, &transport, err)) {
        return false;
    }
    int result = nng_dialer_create(&peer->dialer, peer->socket, transport.url);
    if (result == 0 && transport.tls != NULL) {
        bus_must(nng_dialer_set_ptr(peer->dialer, NNG_OPT_TLS_CONFIG, transport.tls));
        bus_must(nng_dialer_set_bool(peer->dialer, NNG_OPT_TCP_KEEPALIVE, true));
    }
    if (result == 0) {
        result = nng_dialer_start(peer->dialer, NNG_FLAG_NONBLOCK);
    }
    return result == 0 || transport_error(err, ERR_INVALID, "dial", peer->address, result);
}

static bool add_peer(struct bus_client *client, const char *address, struct error *err)
{
    if (client->watch == NULL && (bus_address_is_remote(address) || client->peer_count > 0)) {
        client->watch = timer_new(watch_peers, client);
    }
    struct peer *peer = &client->peers[client->peer_count++];
    peer->address = text_copy(address);
    bus_must(nng_req0_open(&peer->socket));
    bus_must(nng_socket_set_ms(peer->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE));
    bus_must(nng_socket_set_size(peer->socket, NNG_OPT_RECVMAXSZ, BUS_MESSAGE_MAX));
    bus_must(nng_socket_set_ms(peer->socket, NNG_OPT_RECONNMINT, RECONNECT_MIN_MS));
    bus_must(nng_socket_set_ms(peer->socket, NNG_OPT_RECONNMAXT, RECONNECT_MAX_MS));
    bus_must(nng_pipe_notify(peer->socket, NNG_PIPE_EV_ADD_PRE, count_connection, peer));
    bus_must(nng_pipe_notify(peer->socket, NNG_PIPE_EV_REM_POST, count_connection, peer));
    return dial(client, peer, err);
}

static struct bus_client *client_new(size_t peer_capacity, enum bus_role role, const char *name)
{
    struct bus_client *client = NEW(struct bus_client);
    client->peers = NEW_ARRAY(struct peer, peer_capacity);
    client->peer_role = role;
    client->peer_name = text_copy(name);
    TAILQ_INIT(&client->calls);
    client->references = 1;
    return client;
}

struct bus_client *bus_client_open_node(const char *address, const char *name, struct error *err)
{
    struct bus_client *client = client_new(1, BUS_WORKER, name);
    if (!add_peer(client, address, err)) {
        bus_client_close(TAKE(client));
    }
    return client;
}

struct bus_client *bus_client_open(const char *addresses, struct error *err)
{
    size_t count = 1;
    for (const char *letter = addresses; *letter != '\0'; letter++) {
        count += *letter == ',';
    }
    if (count > PEERS_MAX) {
        error_set(err, ERR_INVALID, "more than %d bus addresses are listed", PEERS_MAX);
        return NULL;
    }
    struct bus_client *client = client_new(count, BUS_BROKER, bus_role_name(BUS_BROKER));
    AUTO_FREE char *list = text_copy(addresses);
    for (char *rest = list; rest != NULL;) {
        if (!add_peer(client, strsep(&rest, ","), err)) {
            bus_client_close(client);
            return NULL;
        }
    }
    return client;
}

void bus_client_close(struct bus_client *client)
{
    if (client == NULL) {
        return;
    }
    struct pending_call *call = NULL;
    TAILQ_FOREACH(call, &client->calls, link) {
        nng_ctx_close(call->nng);
    }
    timer_free(TAKE(client->watch));
    release(client);
}

void bus_client_set_epoch(struct bus_client *client, uint64_t epoch)
{
    client->epoch = epoch;
}

static size_t choose_peer(struct bus_client *client)
{
    for (size_t step = 0; step < client->peer_count; step++) {
        size_t index = (client->current + step) % client->peer_count;
        if (atomic_load(&client->peers[index].connections) > 0) {
            client->current = index;
            break;
        }
    }
    return client->current;
}

/* Without a reply, call->err says why. */
static void finish(struct pending_call *call, const void *reply)
{
    struct bus_client *client = call->client;
    bool peer_failed =
        reply == NULL && (call->err.code == ERR_NOT_LEADER || error_outcome_unknown(&call->err));
    if (peer_failed && client->current == call->peer) {
        client->current = (client->current + 1) % client->peer_count;
    }
    client->peers[call->peer].waiting_calls--;
    TAILQ_REMOVE(&client->calls, call, link);
    nng_ctx_close(call->nng);
    bus_aio_free(&call->aio);
    call->done(call->context, reply, reply == NULL ? &call->err : NULL);
    release(client);
    free(call);
}

static void refuse(void *context)
{
    finish(context, NULL);
}

static void fail(struct pending_call *call, enum error_code on_timeout, const char *doing)
{
    int result = (int)nng_aio_result(call->aio.nng);
    transport_error(&call->err, result == NNG_ETIMEDOUT ? on_timeout : ERR_DISCONNECTED, doing,
                    call->client->peers[call->peer].address, result);
    finish(call, NULL);
}

static void on_answer(void *context)
{
    struct pending_call *call = context;
    if (nng_aio_result(call->aio.nng) != 0) {
        fail(call, ERR_TIMEOUT, "get an answer from");
        return;
    }
    call->client->peers[call->peer].heard = true;
    AUTO_FREE struct bus_answer *answer =
        transport_unpack(bus_answer_type(), call->aio.nng, &call->err);
    AUTO_FREE void *reply = NULL;
    if (answer != NULL && failure_check(&answer->failure, &call->err)) {
        reply = message_decode(call->kind->reply(), answer->body, &call->err);
    }
    finish(call, reply);
}

static void on_unsent(void *context)
{
    struct pending_call *call = context;
    nng_msg_free(nng_aio_get_msg(call->aio.nng));
    fail(call, ERR_UNAVAILABLE, "reach");
}

/* On NNG's thread. */
static void await_answer(void *context)
{
    struct pending_call *call = context;
    call->aio.done = on_answer;
    nng_aio_set_timeout(call->aio.nng, call->timeout_ms);
    nng_ctx_recv(call->nng, call->aio.nng);
}

static void call_peer(struct bus_client *client, size_t peer, const char *request_id,
                      enum call call, const void *request, uint64_t timeout_ms, reply_fn done,
                      void *context)
{
    struct pending_call *pending = NEW(struct pending_call);
    pending->client = client;
    pending->peer = peer;
    pending->kind = call_kind_of(call);
    pending->timeout_ms = (nng_duration)MIN(timeout_ms, INT32_MAX);
    pending->done = done;
    pending->context = context;
    client->references++;
    TAILQ_INSERT_TAIL(&client->calls, pending, link);
    client->peers[peer].waiting_calls++;
    bus_aio_init(&pending->aio, on_unsent, pending);
    pending->aio.follow_up = await_answer;

    AUTO_BUFFER body = {0};
    message_encode(pending->kind->request(), request, &body);
    struct bus_request envelope = {
        .call = call,
        .body = buffer_bytes(&body),
        .request_id = request_id,
        .epoch = client->epoch,
    };
    nng_msg *message = transport_pack(bus_request_type(), &envelope, &pending->err);
    if (message == NULL) {
        task_defer(&pending->refusal, refuse, pending);
        return;
    }
    bus_must(nng_ctx_open(&pending->nng, client->peers[peer].socket));
    nng_aio_set_msg(pending->aio.nng, message);
    nng_aio_set_timeout(pending->aio.nng, CONNECT_WAIT_MS);
    nng_ctx_send(pending->nng, pending->aio.nng);
}

void bus_call(struct bus_client *client, enum call call, const void *request, uint64_t timeout_ms,
              reply_fn done, void *context)
{
    bus_call_for(NULL, client, call, request, timeout_ms, done, context);
}

void bus_call_for(const char *request_id, struct bus_client *client, enum call call,
                  const void *request, uint64_t timeout_ms, reply_fn done, void *context)
{
    call_peer(client, choose_peer(client), request_id, call, request, timeout_ms, done, context);
    if (client->watch != NULL && !client->watching) {
        client->watching = true;
        timer_repeat(client->watch, WATCH_INTERVAL_MS);
    }
}

static void on_probed(void *context, const void *reply, const struct error *err)
{
    struct peer *peer = context;
    peer->probing = false;
    if (err != NULL && (err->code == ERR_TIMEOUT || err->code == ERR_UNAVAILABLE) && !peer->heard) {
        nng_pipe_close((nng_pipe){atomic_load(&peer->pipe_id)});
    }
}

static void dial_again_if_late(const struct bus_client *client, struct peer *peer)
{
    peer->away_ms = atomic_load(&peer->connections) > 0 ? 0 : peer->away_ms + WATCH_INTERVAL_MS;
    if (peer->away_ms < DIAL_TIMEOUT_MS) {
        return;
    }
    peer->away_ms = 0;
    nng_dialer_close(peer->dialer);
    struct error err;
    if (!dial(client, peer, &err)) {
        log_warn("%s", err.message);
    }
}

static void watch_peers(void *context)
{
    struct bus_client *client = context;
    client->watching = false;
    for (size_t i = 0; i < client->peer_count; i++) {
        struct peer *peer = &client->peers[i];
        client->watching |= peer->waiting_calls > 0;
        if (peer->waiting_calls > 0 && !peer->heard && !peer->probing &&
            atomic_load(&peer->connections) > 0) {
            peer->probing = true;
            call_peer(client, i, NULL, CALL_PROBE, NULL, PROBE_TIMEOUT_MS, on_probed, peer);
        }
        peer->heard &= peer->probing;
        dial_again_if_late(client, peer);
    }
    if (!client->watching) {
        timer_stop(client->watch);
    }
}
