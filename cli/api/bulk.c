#include "bulk.h"

#include "common/core/memory.h"
#include "terminal/interrupt.h"

struct bulk {
    struct transfer *transfer;
    struct buffer received;
    bool has_news;
    bool ended;
    bool failed;
    struct error failure;
};

static void on_data(void *context, struct bytes bytes)
{
    struct bulk *bulk = context;
    buffer_append(&bulk->received, bytes);
    bulk->has_news = true;
}

static void on_drain(void *context)
{
    struct bulk *bulk = context;
    bulk->has_news = true;
}

static void on_end(void *context, const struct error *err)
{
    struct bulk *bulk = context;
    bulk->has_news = true;
    bulk->ended = true;
    bulk->failed = err != NULL;
    if (err != NULL) {
        bulk->failure = *err;
    }
}

struct bulk *bulk_open(const struct request *request)
{
    static const struct transfer_handler handler = {on_data, on_drain, on_end};
    struct bulk *bulk = NEW(struct bulk);
    bulk->transfer = transfer_start(request, &handler, bulk);
    return bulk;
}

static bool await_news(struct bulk *bulk, struct error *err)
{
    bulk->has_news = bulk->ended;
    if (!interrupt_check(err) || !wait_until(&bulk->has_news, 0, err)) {
        return false;
    }
    if (bulk->failed) {
        *err = bulk->failure;
    }
    return !bulk->failed;
}

bool bulk_read(struct bulk *bulk, struct bytes *bytes, struct error *err)
{
    buffer_consume(&bulk->received, bulk->received.size);
    do {
        if (!await_news(bulk, err)) {
            return false;
        }
    } while (bulk->received.size == 0 && !bulk->ended);
    *bytes = buffer_bytes(&bulk->received);
    return true;
}

bool bulk_write(struct bulk *bulk, struct bytes bytes, struct error *err)
{
    /* The server may have its answer before a tar's padding, which then goes nowhere. */
    bool has_room = !bulk->ended && transfer_write(bulk->transfer, bytes);
    return has_room || await_news(bulk, err);
}

bool bulk_finish(struct bulk *bulk, struct error *err)
{
    if (!bulk->ended) {
        transfer_end_upload(bulk->transfer);
    }
    struct bytes unwanted;
    do {
        if (!bulk_read(bulk, &unwanted, err)) {
            return false;
        }
    } while (unwanted.size > 0);
    return true;
}

void bulk_release(struct bulk **bulk)
{
    if (*bulk != NULL) {
        transfer_free((*bulk)->transfer);
        buffer_free(&(*bulk)->received);
        free(TAKE(*bulk));
    }
}
