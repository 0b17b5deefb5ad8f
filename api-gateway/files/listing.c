#include "listing.h"

#include <inttypes.h>

#include "web/json.h"

/* Entries are kept as text, which takes a fraction of the memory of their JSON values. */
struct listing {
    struct file_call call;
    const struct listing_style *style;
    struct buffer text;
    uint64_t count;
    uint64_t limit;
};

static void release(void *context)
{
    AUTO_FREE struct listing *listing = context;
    buffer_free(&listing->text);
}

static void on_entry(struct request *request, const void *entry)
{
    struct listing *listing = request->state;
    if (++listing->count <= listing->limit) {
        buffer_append_text(&listing->text, listing->count > 1 ? "," : "");
        json_write(listing->style->view(entry), &listing->text);
    }
}

static void on_listed(struct request *request, const void *reply)
{
    struct listing *listing = request->state;
    if (listing->count > listing->limit) { /* the guest should have said so itself */
        request_refuse(request, ERR_TOO_LARGE, "there are more than %" PRIu64 " entries",
                       listing->limit);
        return;
    }
    buffer_append_text(&listing->text, "]}");
    request_reply_bytes(request, 200, "application/json", buffer_bytes(&listing->text));
}

void file_list(struct request *request, const struct file_list_request *list,
               const struct listing_style *style)
{
    struct listing *listing = NEW(struct listing);
    listing->call = (struct file_call){METHOD_LIST_FILES, on_entry, on_listed, style->on_failure};
    listing->style = style;
    listing->limit = list->limit;
    buffer_append_text(&listing->text, "{\"entries\":[");
    request_defer(request, release, listing);
    request->state = listing;
    file_call(request, &listing->call, list);
}
