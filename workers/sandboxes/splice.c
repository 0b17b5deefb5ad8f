#include "splice.h"

#include "common/core/memory.h"

enum {
    /* Of ticks in which neither end speaks, before the guest's first word. */
    PATIENCE_TICKS = 10,
    PATIENCE_TICKS_FOR_A_TREE = 120,
};

struct side {
    struct splice *splice;
    struct stream *stream;
    struct side *other;
};

struct splice {
    TAILQ_ENTRY(splice) link;
    struct splices *owner;
    struct side gateway;
    struct side guest;
    bool passive;
    bool end_on_pause;
    unsigned patience_ticks; /* 0: it may be quiet for ever */
    unsigned quiet_ticks;
};

static void end(struct splice *splice, const struct error *why)
{
    /* `why` may belong to the stream that is closed first. */
    struct error copy = why != NULL ? *why : (struct error){0};
    stream_close(splice->gateway.stream, why != NULL ? &copy : NULL);
    stream_close(splice->guest.stream, why != NULL ? &copy : NULL);

    struct splices *owner = splice->owner;
    TAILQ_REMOVE(&owner->all, splice, link);
    owner->count--;
    if (!splice->passive) {
        owner->uses--;
        owner->on_use(owner->context);
    }
    free(splice);
}

static void on_part(void *context, const struct part *part)
{
    const struct side *side = context;
    side->splice->quiet_ticks = 0;
    if (side == &side->splice->guest) {
        side->splice->patience_ticks = 0;
    }
    if (!stream_send(side->other->stream, part->kind, part->bytes)) {
        stream_pause(side->stream);
    }
}

static void on_drain(void *context)
{
    const struct side *side = context;
    stream_resume(side->other->stream);
}

/* A client that believed these would give up a living sandbox, or its key, or wait for a wake. */
static bool is_for_the_host_to_say(const struct error *err)
{
    return err->code == ERR_NO_SANDBOX || err->code == ERR_NOT_RUNNING ||
           err->code == ERR_UNAUTHORIZED;
}

static void on_end(void *context, const struct error *err)
{
    const struct side *side = context;
    struct error lie;
    if (err != NULL && side == &side->splice->guest && is_for_the_host_to_say(err)) {
        error_set(&lie, ERR_PROTOCOL, "the guest gave an error that only its host may give");
        err = &lie;
    }
    end(side->splice, err);
}

static unsigned patience_for(uint64_t method)
{
    switch (method) {
    case METHOD_INPUT: /* a process may never read it */
        return 0;
    case METHOD_LIST_FILES:
    case METHOD_MOVE_FILE:
    case METHOD_REMOVE_FILE:
    case METHOD_PACK:
    case METHOD_UNPACK:
    case METHOD_WATCH:
    case METHOD_CREATE_WATCHER:
    case METHOD_SET_CHANGE_LOG:
        return PATIENCE_TICKS_FOR_A_TREE;
    default:
        return PATIENCE_TICKS;
    }
}

void splices_init(struct splices *splices, task_fn on_use, void *context)
{
    *splices = (struct splices){.on_use = on_use, .context = context};
    TAILQ_INIT(&splices->all);
}

void splices_add(struct splices *splices, struct stream *gateway, struct stream *guest,
                 const struct stream_opening *opening)
{
    static const struct stream_handler handler = {on_part, on_drain, on_end};
    struct splice *splice = NEW(struct splice);
    *splice = (struct splice){
        .owner = splices,
        .gateway = {splice, gateway, &splice->guest},
        .guest = {splice, guest, &splice->gateway},
        .passive = opening->passive,
        .end_on_pause = opening->end_on_pause,
        .patience_ticks = patience_for(opening->method),
    };
    stream_set_handler(gateway, &handler, &splice->gateway);
    stream_set_handler(guest, &handler, &splice->guest);
    TAILQ_INSERT_TAIL(&splices->all, splice, link);
    splices->count++;
    if (!splice->passive) {
        splices->uses++;
        splices->on_use(splices->context);
    }
}

void splices_end_all(struct splices *splices, const struct error *why)
{
    struct splice *splice = NULL;
    TAILQ_FOREACH_SAFE(splice, &splices->all, link, next) {
        end(splice, why);
    }
}

void splices_end_for_pause(struct splices *splices, const struct error *why)
{
    struct splice *splice = NULL;
    TAILQ_FOREACH_SAFE(splice, &splices->all, link, next) {
        if (splice->end_on_pause) {
            end(splice, why);
        }
    }
}

void splices_tick(struct splices *splices)
{
    struct splice *splice = NULL;
    TAILQ_FOREACH_SAFE(splice, &splices->all, link, next) {
        if (splice->patience_ticks > 0 && ++splice->quiet_ticks > splice->patience_ticks) {
            struct error why;
            error_set(&why, ERR_UPSTREAM, "the guest has not answered this request");
            end(splice, &why);
        }
    }
}
