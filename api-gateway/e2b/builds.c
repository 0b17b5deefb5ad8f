/* E2B's clients ask for a build, upload each step's files, send the recipe, and then poll. */
#include <inttypes.h>

#include "cluster/cluster.h"
#include "common/core/text.h"
#include "e2b.h"
#include "spec.h"
#include "templates.h"
#include "templates/templates.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"

enum {
    LOG_PAGE_MAX = 100,
};

/* ---- Asking, and starting ---- */

static void on_submitted(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct build_record *build = reply;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    json_t *view = e2b_view_names(build->tenant, build->name);
    json_object_set_new(view, "buildID", json_of_text(e2b_build_id(build->id)));
    json_object_set_new(view, "tags", e2b_view_tags(build->tags));
    request_reply(request, 202, view);
}

static bool read_wish(struct request *request, struct build_record *build, struct error *err)
{
    const json_t *body = request->json;
    const char *name = "";
    uint64_t free_disk_mib = 0;
    if (!field_text(body, "alias", &name, err) || !field_text(body, "name", &name, err) ||
        !field_number(body, "minFreeDiskMb", 0, UINT32_MAX, &free_disk_mib, err)) {
        return false;
    }
    if (free_disk_mib > DISK_MIB_DEFAULT) {
        return error_set(err, ERR_UNSUPPORTED,
                         "a minFreeDiskMb above %d is not supported by Warren: that is the disk "
                         "which every sandbox has beside its template",
                         DISK_MIB_DEFAULT);
    }
    return build_read_name(request, e2b_without_team(request, name), build, err) &&
           field_number(body, "cpuCount", 1, VCPUS_MAX, &build->vcpus, err) &&
           field_number(body, "memoryMB", MEMORY_MIB_MIN, MEMORY_MIB_MAX, &build->memory_mib, err);
}

static void ask_for_build(struct request *request)
{
    struct build_request wish = {
        .build = {.id = idempotent_id(request, BUILD_ID_PREFIX), .tenant = request->tenant},
    };
    struct error err;
    if (read_wish(request, &wish.build, &err)) {
        cluster_call(CALL_SUBMIT_BUILD, &wish, 0, on_submitted, request);
    } else {
        request_fail(request, &err);
    }
}

static void handle_ask(struct request *request)
{
    with_idempotency(request, ask_for_build);
}

static const char *path_build_id(struct request *request)
{
    return request_keep(request,
                        text_format(BUILD_ID_PREFIX "%.64s", request_parameter(request, "build")));
}

static void on_given_up(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    request_fail(request, request->state);
}

static void handle_start(struct request *request)
{
    struct build_request wish = {
        .build = {.id = path_build_id(request), .tenant = request->tenant},
        .continues = true,
        .key_id = request->key->id,
    };
    struct error *err = REQUEST_NEW(request, struct error);
    if (e2b_read_recipe(request, &wish.recipe, err)) {
        cluster_call(CALL_SUBMIT_BUILD, &wish, 0, on_submitted, request);
        return;
    }
    /* No client tries again, so the build would only wait, and count as one of the tenant's. */
    request->state = err;
    cluster_call(CALL_CANCEL_BUILD, &(struct build_query){request->tenant, .id = wish.build.id}, 0,
                 on_given_up, request);
}

/* ---- Polling ---- */

static const char *status_of(const struct build_record *build)
{
    switch (build->state) {
    case BUILD_WAITING:
    case BUILD_QUEUED:
        return "waiting";
    case BUILD_RUNNING:
        return "building";
    case BUILD_SUCCEEDED:
        return "ready";
    default:
        return "error";
    }
}

static json_t *view_step(uint64_t step)
{
    if (step == 0) {
        return json_string("base");
    }
    return step == BUILD_STEP_FINAL ? json_string("finalize") : json_sprintf("%" PRIu64, step);
}

static void on_status(void *context, const void *reply, const struct error *err)
{
    const struct build_log_page *log = reply;
    if (err != NULL) {
        request_fail(context, err);
        return;
    }
    json_t *entries = json_array();
    for (size_t i = 0; i < log->lines.count; i++) {
        const struct build_line *line = &log->lines.items[i];
        json_array_append_new(entries,
                              json_pack("{s:o, s:s, s:o, s:o}", "timestamp",
                                        json_of_time(line->written_at), "level", "info", "message",
                                        json_of_text(line->text), "step", view_step(line->step)));
    }
    const struct build_record *build = log->build;
    json_t *view = json_pack("{s:s, s:s, s:s, s:[], s:o}", "templateID", build->name, "buildID",
                             e2b_build_id(build->id), "status", status_of(build), "logs",
                             "logEntries", entries);
    if (build->failure.code != 0) {
        json_object_set_new(view, "reason",
                            json_pack("{s:o, s:o}", "message", json_of_text(build->failure.message),
                                      "step", view_step(build->step)));
    }
    request_reply(context, 200, view);
}

static void handle_status(struct request *request)
{
    uint64_t offset = 0;
    struct error err;
    if (request_query_number(request, "logsOffset", INT32_MAX, &offset, &err)) {
        build_reader_read(build_reader_new(request, path_build_id(request), on_status), offset,
                          LOG_PAGE_MAX);
    } else {
        request_fail(request, &err);
    }
}

const struct route e2b_build_routes[] = {
    {"POST", "/v3/templates", .handle = handle_ask},
    {"POST", "/v2/templates/{template}/builds/{build}", .handle = handle_start,
     .body_limit = BUILD_BODY_MAX},
    {"GET", "/templates/{template}/builds/{build}/status", .handle = handle_status},
    {0},
};
