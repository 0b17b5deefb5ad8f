/* Reading sandboxes. A page's token is the id of the sandbox after which the next page begins. */

#include "common/core/clock.h"
#include "common/core/text.h"
#include "control.h"
#include "e2b.h"
#include "filters.h"
#include "ports/names.h"
#include "spec.h"
#include "views.h"

enum {
    PAGE_SIZE_MAX = 100,
    /* The first generation's list has no pages, so it takes as much as one request may. */
    UNPAGED_SIZE_MAX = 10000,
};

static void send_detail(struct request *request)
{
    if (e2b_require_state(request, E2B_RUNNING | E2B_PAUSED)) {
        request_reply(request, 200, e2b_view_detail(request, request->sandbox));
    }
}

static void handle_get(struct request *request)
{
    with_e2b_sandbox(request, send_detail);
}

static bool read_filter(struct request *request, struct sandbox_filter *filter, struct error *err)
{
    uint64_t states = 0;
    filter->metadata = request_keep_json(request, json_object());
    for (size_t i = 0; i < request->query.count; i++) {
        const char *name = request->query.parameters[i].name;
        const char *value = request->query.parameters[i].value;
        if ((text_equal(name, "state") && !e2b_parse_states(value, &states, err)) ||
            (text_equal(name, "metadata") && !e2b_parse_metadata(value, filter->metadata, err))) {
            return false;
        }
    }
    if (states != 0) {
        filter->states = states;
    }
    const char *template = request_query(request, "template");
    filter->template_name = text_is_empty(template) ? NULL : e2b_without_team(request, template);
    const char *since = request_query(request, "startedAfter");
    return since == NULL || clock_parse(since, &filter->created_since) ||
           error_invalid(err, "startedAfter", "startedAfter must be a time in RFC 3339's form");
}

static bool read_paging(struct request *request, struct sandbox_query *query, struct error *err)
{
    if (!e2b_read_limit(request, query->limit, &query->limit, err)) {
        return false;
    }

    const char *order = request_query(request, "order");
    query->oldest_first = text_equal(order, "asc");
    if (!query->oldest_first && !text_is_empty(order) && !text_equal(order, "desc")) {
        return error_invalid(err, "order", "order must be asc or desc");
    }
    const char *token = request_query(request, "nextToken");
    if (text_is_empty(token)) {
        return true;
    }
    struct id *after = REQUEST_NEW(request, struct id);
    query->after_id = after->text;
    return sandbox_id_of_label(token, after) ||
           error_invalid(err, "nextToken", "nextToken must be an X-Next-Token of this list");
}

static void on_listed(void *context, const struct sandbox_record *sandbox)
{
    struct request *request = context;
    json_array_append_new(request->state, e2b_view_listed(sandbox));
}

static void on_list_end(void *context, const char *next_after_id, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    if (next_after_id != NULL) {
        http_add_header(request->exchange, "x-next-token", sandbox_label(next_after_id).text);
    }
    request_reply(request, 200, json_incref(request->state));
}

static void list(struct request *request, uint64_t default_states, size_t limit)
{
    struct sandbox_query query = {
        .tenant = request->tenant,
        .filter = {.states = default_states, .hides_moves = true},
        .limit = limit,
        .on_sandbox = on_listed,
        .on_end = on_list_end,
        .context = request,
    };
    struct error err;
    if (!read_filter(request, &query.filter, &err) || !read_paging(request, &query, &err)) {
        request_fail(request, &err);
        return;
    }
    request->state = request_keep_json(request, json_array());
    sandbox_list(&query);
}

static void handle_list(struct request *request)
{
    list(request, E2B_RUNNING, UNPAGED_SIZE_MAX);
}

static void handle_list_v2(struct request *request)
{
    list(request, E2B_RUNNING | E2B_PAUSED, PAGE_SIZE_MAX);
}

const struct route e2b_listing_routes[] = {
    {"GET", "/sandboxes", .handle = handle_list},
    {"GET", "/v2/sandboxes", .handle = handle_list_v2},
    {"GET", E2B_SANDBOX_PATH, .handle = handle_get},
    {0},
};
