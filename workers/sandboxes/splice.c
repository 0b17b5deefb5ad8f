#include "splice.h"

#include "common/core/memory.h"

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
    if (!stream_send(side->other->stream, part->kind, part->bytes)) {
        stream_pause(side->stream);
    }
}

static void on_drain(void *context)
{
    const struct side *side = context;
    stream_resume(side->other->stream);
}

static void on_end(void *context, const struct error *err)
{
    const struct side *side = context;
    end(side->splice, err);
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
