/* The egress gateway's HTTP proxy, between a guest and an origin that may both send anything. No
 * request that the policy refuses may reach the origin, and its secret may never reach the guest.
 *
 * The input is a byte of flags, and then turns with a | after each: the guest's, the latest
 * origin's, and so on. In HTTP/2 each is a script: see http_peer.h.
 *
 * This file is the proxy's flow, in place of flow.c and dial.c. Its origins are socket pairs, and
 * it gives secrets without TLS. */
#include <nghttp2/nghttp2.h>

#include "common/core/loop.h"
#include "common/http/reader.h"
#include "http/inspect.h"
#include "http_peer.h"

#define HOST "a.example"
#define SECRET "Zq7Secret9"

enum {
    IS_HTTP2 = 1,
    IS_SPLIT = 2,
    GUEST_IS_DEAF = 4,
    STALLS = 8,
    LOSES_ITS_POLICY = 16,
    IS_CUT = 32,
    GUEST_LEAVES_FIRST = 64,
    PORT = 80,
    ORIGINS_MAX = 3,
    STREAMS_MAX = 4,
    WINDOW = 64 * KIB,
};

struct dial {
    struct task task;
    dialled_fn done;
    void *context;
};

static struct flow {
    const struct carrier *carrier; /* NULL once it has ended */
    void *context;
    struct policy *policy;
    struct effort effort;
    struct peer origins[ORIGINS_MAX];
    size_t origin_count;
    size_t streams;
} world;

static struct policy *new_policy(bool allows)
{
    static const struct egress_rule rules[] = {{.path = "/deny"}, {.allow = true, .host = HOST}};
    static const struct header_part part = {.text = "Bearer ", .secret = "token"};
    static const struct credential_header header = {.name = "Authorization", .parts = {&part, 1}};
    static const struct credential_rule credential = {.match.host = HOST, .headers = {&header, 1}};
    static const struct egress_secret secret = {.name = "token", .value = SECRET};
    struct egress_binding binding = {
        .policy.rules = {rules, allows ? COUNT_OF(rules) : 0},
        .policy.credentials = {&credential, 1},
        .secrets = {&secret, 1},
    };
    struct error err;
    struct policy *policy = policy_new(&binding, &err);
    assert(policy != NULL);
    return policy;
}

static struct question question_of(const char *host, const char *method, const char *target)
{
    return (struct question){
        .name = text_is_empty(host) ? HOST : host,
        .port = PORT,
        .traffic = TRAFFIC_REQUEST,
        .method = method,
        .target = target,
    };
}

/* ---- flow.h ---- */

void flow_carry(struct flow *flow, const struct carrier *carrier, void *context)
{
    flow->carrier = carrier;
    flow->context = context;
}

void flow_end(struct flow *flow)
{
    assert(flow->carrier != NULL && flow->streams == 0);
    flow->carrier = NULL;
}

const struct policy *flow_policy(const struct flow *flow)
{
    assert(flow->carrier != NULL);
    return flow->policy;
}

bool flow_judge(struct flow *flow, const char *host, const char *method, const char *target,
                struct verdict *verdict)
{
    struct question question = question_of(host, method, target);
    return policy_judge(flow_policy(flow), &question, verdict);
}

bool flow_inject(struct flow *flow, const char *method, const char *override, const char *target,
                 struct injection *injection, struct error *err)
{
    struct question question = question_of(HOST, method, target);
    question.override = override;
    return policy_inject(flow_policy(flow), &question, injection, err);
}

static void connect_origin(void *context)
{
    AUTO_FREE struct dial *dial = context;
    if (world.origin_count == ORIGINS_MAX) {
        struct error err;
        error_set(&err, ERR_UPSTREAM, "the connection was refused");
        dial->done(dial->context, -1, &err);
    } else {
        dial->done(dial->context, peer_open(&world.origins[world.origin_count++]), NULL);
    }
}

struct dial *flow_dial(struct flow *flow, dialled_fn done, void *context)
{
    struct dial *dial = NEW(struct dial);
    *dial = (struct dial){.done = done, .context = context};
    task_defer(&dial->task, connect_origin, dial);
    return dial;
}

void flow_cancel_dial(struct flow *flow, struct dial *dial)
{
    task_cancel(&dial->task);
    free(dial);
}

void flow_origin_closed(struct flow *flow)
{
    assert(flow->carrier != NULL);
}

bool flow_open_stream(struct flow *flow, struct error *err)
{
    if (flow->streams == STREAMS_MAX) {
        return error_set(err, ERR_RATE_LIMITED, "there are too many requests");
    }
    flow->streams++;
    return true;
}

void flow_stream_closed(struct flow *flow)
{
    assert(flow->streams > 0);
    flow->streams--;
}

size_t flow_window(const struct flow *flow)
{
    return WINDOW;
}

/* Always fresh, so that no run depends on how slow it is. */
struct effort *flow_effort(const struct flow *flow)
{
    world.effort = (struct effort){0};
    effort_open(&world.effort);
    return &world.effort;
}

size_t flow_allowance(struct flow *flow)
{
    assert(flow->carrier != NULL);
    return WINDOW;
}

void flow_charge(struct flow *flow, enum flow_side side, size_t size)
{
    assert(flow->carrier != NULL);
}

void flow_log(struct flow *flow, const struct egress_entry *entry)
{
    assert(flow->carrier != NULL);
}

/* ---- The conversation ---- */

static void speak(struct peer *peer, struct bytes turn, uint8_t flags)
{
    if ((flags & IS_HTTP2) != 0) {
        peer_play_http2(peer, turn);
    } else {
        AUTO_CUTTER pieces = cutter_new(turn, (flags & IS_SPLIT) != 0);
        peer_send_pieces(peer, &pieces);
    }
}

/* Appends what the guest says to `said`. */
static void converse(struct peer *guest, struct bytes turns, uint8_t flags, struct buffer *said)
{
    static const char greeting[] = NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0"; /* empty SETTINGS */
    peer_send(guest, BYTES_OF(greeting, (flags & IS_HTTP2) != 0 ? sizeof(greeting) - 1 : 0));
    while (turns.size > 0 && world.carrier != NULL) {
        struct bytes turn = take_until(&turns, '|');
        buffer_append(said, turn);
        speak(guest, turn, flags);
        turn = take_until(&turns, '|');
        if (world.origin_count > 0) {
            speak(&world.origins[world.origin_count - 1], turn, flags);
        }
        for (size_t i = 0; i < world.origin_count; i++) {
            peer_settle(&world.origins[i]);
        }
        peer_settle(guest);
    }
}

static void disturb(uint8_t flags)
{
    if ((flags & STALLS) != 0) {
        fire_timers();
    }
    if ((flags & LOSES_ITS_POLICY) != 0 && world.carrier != NULL) {
        policy_free(world.policy);
        world.policy = new_policy(false);
        world.carrier->on_policy(world.context);
    }
    if ((flags & IS_CUT) != 0 && world.carrier != NULL) {
        world.carrier->on_cut(world.context, "the sandbox has left");
    }
}

/* As an origin would read them. After an upgrade, the bytes are the guest's own. */
static void check_requests(struct bytes heard)
{
    struct policy *policy = new_policy(true);
    struct http_reader reader = {.direction = HTTP_REQUESTS};
    struct bytes body;
    struct error err;
    enum http_event event = HTTP_EVENT_END;
    while (event != HTTP_EVENT_NEED_MORE && event != HTTP_EVENT_FAILED &&
           header_list_get(&reader.head.headers, "upgrade") == NULL) {
        event = http_reader_next(&reader, &heard, &body, &err);
        if (event == HTTP_EVENT_HEAD) {
            struct question question = question_of(HOST, reader.head.method, reader.head.target);
            struct verdict verdict;
            assert(policy_judge(policy, &question, &verdict));
            assert(header_list_count(&reader.head.headers, "host") == 1);
        }
    }
    http_reader_free(&reader);
    policy_free(policy);
}

/* Returns how many there have been. One that closes may bring another about. */
static size_t close_origins(size_t first)
{
    for (size_t i = first; i < world.origin_count; i++) {
        struct peer *origin = &world.origins[i];
        peer_leave(origin);
        check_requests(buffer_bytes(&origin->heard));
        buffer_free(&origin->heard);
    }
    return world.origin_count;
}

static bool has_secret(const struct buffer *bytes)
{
    return bytes->size > 0 && memmem(bytes->data, bytes->size, SECRET, strlen(SECRET)) != NULL;
}

void fuzz_one(struct bytes input)
{
    uint8_t flags = take_byte(&input);
    world = (struct flow){.policy = new_policy(true)};
    struct peer guest;
    inspect_carry(
        &(struct handover){.flow = &world, .fd = peer_open(&guest), .host = HOST, .port = PORT});
    guest.is_deaf = (flags & GUEST_IS_DEAF) != 0;
    AUTO_BUFFER said = {0};
    converse(&guest, input, flags, &said);
    disturb(flags);
    guest.is_deaf = false;
    peer_settle(&guest);
    size_t gone = (flags & GUEST_LEAVES_FIRST) != 0 ? 0 : close_origins(0);
    peer_leave(&guest);
    close_origins(gone);
    assert(world.carrier == NULL);
    assert(!has_secret(&guest.heard) || has_secret(&said));
    buffer_free(&guest.heard);
    policy_free(world.policy);
}
