/* Reading sandboxes. */
#include "cluster/sandboxes.h"

#include "common/core/text.h"
#include "filters.h"
#include "native.h"
#include "pages.h"
#include "views.h"
#include "web/steps.h"

static void send_sandbox(struct request *request)
{
    request_reply(request, 200, view_sandbox(request->sandbox));
}

static void handle_get(struct request *request)
{
    with_sandbox(request, send_sandbox);
}

static void on_listed(void *context, const struct sandbox_record *sandbox)
{
    page_add(context, view_sandbox(sandbox));
}

static void on_list_end(void *context, const char *next_after_id, const struct error *err)
{
    struct page *page = context;
    if (err != NULL) {
        request_fail(page->request, err);
    } else {
        page_send(page, next_after_id);
    }
}

static void handle_list(struct request *request)
{
    struct error err;
    struct sandbox_filter filter = {.with_jobs =
                                        text_equal(request_query(request, "include_jobs"), "true")};
    struct page *page = page_open(request, &err);
    if (page == NULL ||
        !native_read_filter(request, &filter, sandbox_state_parse, &filter.states, &err)) {
        request_fail(request, &err);
        return;
    }
    sandbox_list(&(struct sandbox_query){
        .tenant = request->tenant,
        .filter = filter,
        .after_id = page->after,
        .limit = page->limit,
        .on_sandbox = on_listed,
        .on_end = on_list_end,
        .context = page,
    });
}

const struct route native_sandbox_routes[] = {
    {"GET", "/v1/sandboxes", .handle = handle_list},
    {"GET", SANDBOX_PATH, .handle = handle_get},
    {0},
};
