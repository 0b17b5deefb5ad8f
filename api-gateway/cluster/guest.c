#include "guest.h"

#include <sys/param.h>

#include "cluster.h"
#include "common/bus/link.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/stream/mux.h"
#include "sandboxes.h"
#include "schemas/redis_keys.h"

enum {
    STREAMS_PER_LINK_MAX = 20000,
    LINK_SILENCE_MS = 15000,
    CALL_TIMEOUT_MS = 60000,
    /* A shape's first sandbox boots, which takes minutes on a busy host under emulation. */
    START_PATIENCE_MS = 300000,
    POLL_FIRST_MS = 2,
    POLL_MAX_MS = 100,
};

/* A link is dialled when first needed and forgotten when it breaks, along with its address. */
struct worker_link {
    char node[ID_MAX + 1];
    char address[ADDRESS_MAX + 1];
    struct mux *mux;
};

static struct map links_by_node;

static void on_link_broken(void *context, const struct error *err)
{
    AUTO_FREE struct worker_link *link = context;
    log_debug("lost the link to node %s: %s", link->node, err->message);
    map_remove(&links_by_node, link->node);
    struct error why;
    error_set(&why, ERR_DISCONNECTED, "cannot reach node %s: %s", link->node, err->message);
    mux_close(link->mux, &why);
}

static struct worker_link *link_to(const struct guest *guest)
{
    struct worker_link *link = map_get(&links_by_node, guest->node);
    if (link == NULL) {
        link = NEW(struct worker_link);
        text_store(link->node, sizeof(link->node), guest->node);
        text_store(link->address, sizeof(link->address), guest->address);
        const struct mux_options options = {
            .on_broken = on_link_broken,
            .context = link,
            .max_streams = STREAMS_PER_LINK_MAX,
            .silence_ms = LINK_SILENCE_MS,
        };
        link->mux = mux_new(link_dial(link->address, link->node), &options);
        map_put(&links_by_node, link->node, link);
    }
    return link;
}

struct stream *guest_open(const struct guest *guest, enum method method, const void *request)
{
    const struct stream_opening opening = {
        .method = method,
        .sandbox_id = guest->sandbox_id,
        .tenant = guest->tenant,
        .request_id = guest->request_id,
        .end_on_pause = guest->end_on_pause,
        .passive = guest->passive,
    };
    return mux_open(link_to(guest)->mux, &opening, request);
}

void guest_call(const struct guest *guest, enum method method, const void *request, reply_fn done,
                void *context)
{
    struct guest impatient = *guest;
    impatient.end_on_pause = true;
    stream_await(guest_open(&impatient, method, request), CALL_TIMEOUT_MS, done, context);
}

static void ignore_reply(void *context, const void *reply, const struct error *err)
{
}

void guest_tell(const struct guest *guest, enum method method, const void *request)
{
    stream_await(guest_open(guest, method, request), 0, ignore_reply, NULL);
}

struct search {
    struct guest guest;
    struct sandbox_record *known; /* guest_reach's record */
    enum sandbox_use use;
    struct task task;
    struct timer *timer;
    uint64_t poll_ms;
    uint64_t give_up_at;
    guest_fn done;
    void *context;
};

static void end_search(struct search *search, const struct error *err)
{
    search->done(search->context, err == NULL ? &search->guest : NULL, err);
    timer_free(search->timer);
    free(search);
}

static void on_node(void *context, const void *reply, const struct error *err)
{
    struct search *search = context;
    if (err != NULL) {
        struct error failure;
        error_set(&failure, ERR_UNAVAILABLE, "cannot look up node %s: %s", search->guest.node,
                  err->message);
        end_search(search, &failure);
        return;
    }
    const struct node_record *node = reply;
    text_store(search->guest.address, sizeof(search->guest.address), node->info.stream_address);
    end_search(search, NULL);
}

static void find_address(struct search *search, const char *node)
{
    struct guest *guest = &search->guest;
    text_store(guest->node, sizeof(guest->node), node);
    const struct worker_link *link = map_get(&links_by_node, node);
    if (link == NULL) {
        redis_get(cluster.redis, node_record_type(), on_node, search, KEY_NODE, node);
        return;
    }
    text_store(guest->address, sizeof(guest->address), link->address);
    end_search(search, NULL);
}

static void read_sandbox(void *context);

static void on_sandbox(void *context, const void *reply, const struct error *err)
{
    struct search *search = context;
    const struct sandbox_record *sandbox = reply;
    struct error failure;
    if (err != NULL) {
        end_search(search, err);
    } else if (sandbox_wakes_for(sandbox, search->use)) {
        search->use = USE_PASSIVE;
        sandbox_wake(sandbox, on_sandbox, search);
    } else if (!sandbox_check_usable(sandbox, &failure)) {
        end_search(search, &failure);
    } else if (sandbox->state == STATE_RUNNING) {
        find_address(search, sandbox->node);
    } else if (clock_steady_ms() >= search->give_up_at) {
        error_set(&failure, ERR_NOT_READY, "sandbox %s is still %s", sandbox->id,
                  sandbox_state_name(sandbox->state));
        end_search(search, &failure);
    } else {
        if (search->timer == NULL) {
            search->timer = timer_new(read_sandbox, search);
        }
        timer_start(search->timer, search->poll_ms);
        search->poll_ms = MIN(2 * search->poll_ms, POLL_MAX_MS);
    }
}

static void read_sandbox(void *context)
{
    struct search *search = context;
    sandbox_get(search->guest.tenant, search->guest.sandbox_id, on_sandbox, search);
}

static struct search *search_new(const char *tenant, const char *sandbox_id, enum sandbox_use use,
                                 guest_fn done, void *context)
{
    struct search *search = NEW(struct search);
    text_store(search->guest.tenant, sizeof(search->guest.tenant), tenant);
    text_store(search->guest.sandbox_id, sizeof(search->guest.sandbox_id), sandbox_id);
    search->use = use;
    search->poll_ms = POLL_FIRST_MS;
    search->give_up_at = clock_steady_ms() + START_PATIENCE_MS;
    search->done = done;
    search->context = context;
    return search;
}

void guest_find(const char *tenant, const char *sandbox_id, enum sandbox_use use, guest_fn done,
                void *context)
{
    read_sandbox(search_new(tenant, sandbox_id, use, done, context));
}

static void use_known_record(void *context)
{
    struct search *search = context;
    AUTO_FREE struct sandbox_record *sandbox = TAKE(search->known);
    on_sandbox(search, sandbox, NULL);
}

void guest_reach(const struct sandbox_record *sandbox, enum sandbox_use use, guest_fn done,
                 void *context)
{
    struct search *search = search_new(sandbox->tenant, sandbox->id, use, done, context);
    search->known = MESSAGE_COPY(sandbox_record, sandbox);
    task_defer(&search->task, use_known_record, search);
}
