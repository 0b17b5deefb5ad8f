/* Reading sandboxes. */
#include "cluster/sandboxes.h"

#include <string.h>

#include "common/core/text.h"
#include "native.h"
#include "pages.h"
#include "views.h"
#include "web/json.h"
#include "web/steps.h"

static void send_sandbox(struct request *request)
{
    request_reply(request, 200, view_sandbox(request->sandbox));
}

static void handle_get(struct request *request)
{
    with_sandbox(request, send_sandbox);
}

static bool read_states(const char *list, uint64_t *states, struct error *err)
{
    AUTO_FREE char *names = text_copy(list);
    char *rest = names;
    for (const char *name = NULL; (name = strsep(&rest, ",")) != NULL;) {
        uint64_t state = sandbox_state_parse(name);
        if (state == 0) {
            return error_invalid(err, "state", "there is no state '%.64s'", name);
        }
        *states |= STATE_BIT(state);
    }
    return true;
}

static bool read_filter(struct request *request, struct sandbox_filter *filter, struct error *err)
{
    filter->template_name = request_query(request, "template");
    filter->with_jobs = text_equal(request_query(request, "include_jobs"), "true");
    filter->name = request_query(request, "name");
    filter->metadata = request_keep_json(request, json_object());
    for (size_t i = 0; i < request->query.count; i++) {
        const struct url_parameter *parameter = &request->query.parameters[i];
        const char *key = text_after(parameter->name, "metadata.");
        if (key != NULL) {
            json_object_set_new_nocheck(filter->metadata, key, json_of_text(parameter->value));
        } else if (text_equal(parameter->name, "state") &&
                   !read_states(parameter->value, &filter->states, err)) {
            return false;
        }
    }
    return true;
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
    struct sandbox_filter filter = {0};
    struct page *page = page_open(request, &err);
    if (page == NULL || !read_filter(request, &filter, &err)) {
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
