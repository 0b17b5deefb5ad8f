#include "store.h"

#include "common/core/memory.h"

struct pending_answer {
    struct bus_exchange *exchange;
    void *reply;
};

static void answer(void *context)
{
    AUTO_FREE struct pending_answer *pending = context;
    bus_answer(pending->exchange, pending->reply, NULL);
    free(pending->reply);
}

void store_answer(struct bus_exchange *exchange, const struct message_type *type, const void *reply)
{
    struct pending_answer *pending = NEW(struct pending_answer);
    *pending = (struct pending_answer){exchange, message_copy(type, reply)};
    store_when_saved(answer, pending);
}
