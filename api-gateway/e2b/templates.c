/* Built templates and their tags. A template's id is its name, and E2B calls `latest` `default`. */
#include "templates.h"

#include <string.h>

#include "cluster/cluster.h"
#include "cluster/rules.h"
#include "common/core/text.h"
#include "e2b.h"
#include "spec.h"
#include "templates/sources.h"
#include "web/fields.h"
#include "web/json.h"

const char *e2b_build_id(const char *id)
{
    return text_after(id, BUILD_ID_PREFIX);
}

static json_t *view_tag_name(const char *tag)
{
    return json_of_text(text_equal(tag, LATEST_TAG) ? "default" : tag);
}

json_t *e2b_view_tags(struct texts tags)
{
    json_t *views = json_array();
    for (size_t i = 0; i < tags.count; i++) {
        json_array_append_new(views, view_tag_name(tags.items[i]));
    }
    return views;
}

json_t *e2b_view_names(const char *tenant, const char *name)
{
    return json_pack("{s:s, s:b, s:[s], s:[o]}", "templateID", name, "public", false, "aliases",
                     name, "names", json_sprintf("%s/%s", tenant, name));
}

static json_t *view_template(const struct template_record *record)
{
    const struct template_version *newest = &record->versions.items[0];
    json_t *view = e2b_view_names(record->tenant, record->name);
    json_object_update_new(view,
                           json_pack("{s:s, s:s, s:s, s:i, s:i, s:n, s:n}", "buildID",
                                     e2b_build_id(newest->build_id), "buildStatus", "ready",
                                     "envdVersion", ENVD_VERSION, "diskSizeMB", DISK_MIB_DEFAULT,
                                     "spawnCount", 0, "createdBy", "lastSpawnedAt"));
    json_object_set_new(view, "cpuCount", json_of_number(newest->vcpus));
    json_object_set_new(view, "memoryMB", json_of_number(newest->memory_mib));
    json_object_set_new(view, "buildCount", json_of_number(record->build_count));
    json_object_set_new(view, "createdAt", json_of_time(record->created_at));
    json_object_set_new(view, "updatedAt", json_of_time(record->updated_at));
    return view;
}

/* ---- Reading ---- */

static void list_after(struct request *request, const char *name);

/* E2B's list has no pages, and no stock templates. */
static void on_page(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct template_page *page = reply;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    for (size_t i = 0; i < page->templates.count; i++) {
        if (!text_is_empty(page->templates.items[i].tenant)) {
            json_array_append_new(request->state, view_template(&page->templates.items[i]));
        }
    }
    if (page->has_more) {
        list_after(request, page->templates.items[page->templates.count - 1].name);
    } else {
        request_reply(request, 200, json_incref(request->state));
    }
}

static void list_after(struct request *request, const char *name)
{
    struct template_query query = {request->tenant, .after_name = name, .limit = TEMPLATE_PAGE_MAX};
    cluster_call(CALL_FIND_TEMPLATES, &query, 0, on_page, request);
}

static void handle_list(struct request *request)
{
    request->state = request_keep_json(request, json_array());
    list_after(request, NULL);
}

struct reading {
    json_t *(*view)(const struct request *request, const struct template_record *record);
};

static void refuse_unknown(struct request *request)
{
    request_refuse(request, ERR_NO_TEMPLATE, "there is no template `%.64s`",
                   request_parameter(request, "template"));
}

static void on_found(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct template_page *page = reply;
    const struct reading *reading = request->state;
    json_t *view = err == NULL && page->templates.count > 0
                       ? reading->view(request, page->templates.items)
                       : NULL;
    if (err != NULL) {
        request_fail(request, err);
    } else if (view == NULL) {
        refuse_unknown(request);
    } else {
        request_reply(request, 200, view);
    }
}

static void read_one(struct request *request, struct reading reading)
{
    const char *reference = e2b_without_team(request, request_parameter(request, "template"));
    AUTO_FREE char *name = text_copy(reference);
    const char *tag = NULL;
    struct error err;
    if (!template_name_split(name, &tag, &err)) {
        refuse_unknown(request);
        return;
    }
    request->state = memcpy(REQUEST_NEW(request, struct reading), &reading, sizeof(reading));
    cluster_call(CALL_FIND_TEMPLATES, &(struct template_query){request->tenant, name, .limit = 1},
                 0, on_found, request);
}

/* NULL if the path names a tag that the template lacks. */
static json_t *view_alias(const struct request *request, const struct template_record *record)
{
    const char *tag = text_after(strchr(request_parameter(request, "template"), ':'), ":");
    tag = text_equal(tag, "default") ? LATEST_TAG : tag;
    bool is_stock = text_is_empty(record->tenant);
    bool exists = tag == NULL || (is_stock && text_equal(tag, LATEST_TAG));
    for (size_t i = 0; i < record->tags.count; i++) {
        exists |= text_equal(record->tags.items[i].name, tag);
    }
    return exists ? json_pack("{s:s, s:b}", "templateID", record->name, "public", is_stock) : NULL;
}

static void handle_alias(struct request *request)
{
    read_one(request, (struct reading){view_alias});
}

static json_t *view_tags(const struct request *request, const struct template_record *record)
{
    json_t *views = json_array();
    for (size_t i = 0; i < record->tags.count; i++) {
        const struct template_tag *tag = &record->tags.items[i];
        json_array_append_new(views, json_pack("{s:o, s:s, s:o}", "tag", view_tag_name(tag->name),
                                               "buildID", e2b_build_id(tag->build_id), "createdAt",
                                               json_of_time(tag->created_at)));
    }
    return views;
}

static void handle_tags(struct request *request)
{
    read_one(request, (struct reading){view_tags});
}

static json_t *view_names(const struct request *request, const struct template_record *record)
{
    return text_is_empty(record->tenant) ? NULL : e2b_view_names(record->tenant, record->name);
}

static void handle_publish(struct request *request)
{
    if (json_is_true(field_get(request->json, "public"))) {
        request_refuse(request, ERR_UNSUPPORTED,
                       "public templates are not supported by Warren: each belongs to its tenant");
    } else {
        read_one(request, (struct reading){view_names});
    }
}

/* ---- Changing ---- */

static void on_tagged(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    const struct template_record *record = reply;
    const struct tag_request *wish = request->state;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    if (text_equal(request->route->method, "DELETE")) {
        request_reply_empty(request, 204);
        return;
    }
    /* The tags that were just given come last. */
    const char *build_id = record->tags.items[record->tags.count - 1].build_id;
    request_reply(request, 201,
                  json_pack("{s:s, s:o}", "buildID", e2b_build_id(build_id), "tags",
                            e2b_view_tags(wish->tags)));
}

static bool read_tag_request(struct request *request, const char *field, struct tag_request *wish,
                             struct error *err)
{
    if (!field_require(request->json, field, err) ||
        !field_text(request->json, field, &wish->reference, err) ||
        !field_texts(request, request->json, "tags", &wish->tags, err)) {
        return false;
    }
    wish->tenant = request->tenant;
    wish->reference = e2b_without_team(request, wish->reference);
    /* A tag may also be written NAME:TAG. */
    AUTO_FREE char *prefix =
        text_format("%.*s:", (int)strcspn(wish->reference, ":@"), wish->reference);
    const char **tags = request_keep(request, NEW_ARRAY(const char *, wish->tags.count + 1));
    for (size_t i = 0; i < wish->tags.count; i++) {
        const char *bare = text_after(wish->tags.items[i], prefix);
        tags[i] = bare != NULL ? bare : wish->tags.items[i];
    }
    wish->tags.items = tags;
    return rules_check_template(wish->reference, err) && tags_check(wish->tags, "tags", err) &&
           (wish->tags.count > 0 || error_invalid(err, "tags", "tags must name at least one"));
}

static void handle_tagging(struct request *request)
{
    bool removes = text_equal(request->route->method, "DELETE");
    struct error err;
    request->state = REQUEST_NEW(request, struct tag_request);
    if (read_tag_request(request, removes ? "name" : "target", request->state, &err)) {
        cluster_call(removes ? CALL_UNTAG_TEMPLATE : CALL_TAG_TEMPLATE, request->state, 0,
                     on_tagged, request);
    } else {
        request_fail(request, &err);
    }
}

static void on_deleted(void *context, const void *reply, const struct error *err)
{
    if (err == NULL) {
        request_reply_empty(context, 204);
    } else if (err->code == ERR_NO_TEMPLATE || err->code == ERR_FORBIDDEN) {
        e2b_delete_snapshot(context);
    } else {
        request_fail(context, err);
    }
}

/* To E2B a snapshot is a template too, and only a snapshot's id has a tag. */
static void handle_delete(struct request *request)
{
    struct template_query query = {
        .tenant = request->tenant,
        .name = e2b_without_team(request, request_parameter(request, "template")),
    };
    struct error err;
    if (template_name_check(query.name, "name", &err)) {
        cluster_call(CALL_DELETE_TEMPLATE, &query, 0, on_deleted, request);
    } else {
        e2b_delete_snapshot(request);
    }
}

const struct route e2b_template_routes[] = {
    {"GET", "/templates", .handle = handle_list},
    {"POST", "/templates/tags", .handle = handle_tagging},
    {"DELETE", "/templates/tags", .handle = handle_tagging},
    {"GET", "/templates/aliases/{template}", .handle = handle_alias},
    {"GET", "/templates/{template}/tags", .handle = handle_tags},
    {"PATCH", "/templates/{template}", .handle = handle_publish},
    {"PATCH", "/v2/templates/{template}", .handle = handle_publish},
    {"DELETE", "/templates/{template}", .handle = handle_delete, .body = BODY_BYTES},
    {0},
};
