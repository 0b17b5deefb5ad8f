/* The native routes that list, tag and delete templates. */
#include <string.h>

#include "cluster/cluster.h"
#include "cluster/rules.h"
#include "common/core/text.h"
#include "native/pages.h"
#include "sources.h"
#include "templates.h"
#include "web/fields.h"
#include "web/json.h"

static json_t *view_variant(const struct template_record *record,
                            const struct template_version *version)
{
    bool is_stock = text_is_empty(record->tenant);
    json_t *tags = is_stock ? json_pack("[s]", LATEST_TAG) : json_array();
    for (size_t i = 0; i < record->tags.count; i++) {
        if (text_equal(record->tags.items[i].build_id, version->build_id)) {
            json_array_append_new(tags, json_of_text(record->tags.items[i].name));
        }
    }
    AUTO_FREE char *reference = text_format("%s@%s", record->name, version->digest);
    json_t *view = json_pack("{s:o, s:s}", "tags", tags, "arch", "x86_64");
    json_object_set_new(view, "reference", json_of_text(reference));
    json_object_set_new(view, "content_hash", json_of_text(version->digest));
    json_object_set_new(view, "runtime", json_of_text(is_stock ? version->vmm : "any"));
    json_object_set_new(view, "build_id", json_of_text_or_null(version->build_id));
    json_object_set_new(view, "built_at", json_of_time(version->created_at));
    json_object_set_new(view, "artifact_size_bytes",
                        is_stock ? json_null() : json_of_number(version->size));
    json_object_set_new(view, "resources",
                        json_pack("{s:o, s:o}", "vcpu", json_of_number(version->vcpus),
                                  "memory_mib", json_of_number(version->memory_mib)));
    return view;
}

static json_t *view_template(const struct template_record *record)
{
    json_t *variants = json_array();
    for (size_t i = 0; i < record->versions.count; i++) {
        json_array_append_new(variants, view_variant(record, &record->versions.items[i]));
    }
    return json_pack("{s:o, s:o, s:b, s:o, s:o, s:o}", "name", json_of_text(record->name),
                     "description", json_of_text_or_null(record->description), "stock",
                     text_is_empty(record->tenant), "variants", variants, "created_at",
                     json_of_time(record->created_at), "updated_at",
                     json_of_time(record->updated_at));
}

static void on_template(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply(context, 200, view_template(reply));
    }
}

static void on_page(void *context, const void *reply, const struct error *err)
{
    struct page *page = context;
    const struct template_page *found = reply;
    if (err != NULL) {
        request_fail(page->request, err);
        return;
    }
    const char *last = NULL;
    for (size_t i = 0; i < found->templates.count; i++) {
        page_add(page, view_template(&found->templates.items[i]));
        last = found->templates.items[i].name;
    }
    page_send(page, found->has_more ? last : NULL);
}

static void handle_list(struct request *request)
{
    struct error err;
    struct page *page = page_open(request, &err);
    if (page == NULL) {
        request_fail(request, &err);
        return;
    }
    struct template_query query = {request->tenant, .after_name = page->after,
                                   .limit = page->limit};
    cluster_call(CALL_FIND_TEMPLATES, &query, 0, on_page, page);
}

static void refuse_unknown(struct request *request)
{
    request_refuse(request, ERR_NO_TEMPLATE, "there is no template `%.64s`",
                   request_parameter(request, "name"));
}

static void on_found(void *context, const void *reply, const struct error *err)
{
    const struct template_page *found = reply;
    if (err == NULL && found->templates.count == 0) {
        refuse_unknown(context);
    } else {
        on_template(context, err == NULL ? found->templates.items : NULL, err);
    }
}

static void ask_about_one(struct request *request, enum call call, reply_fn done)
{
    struct template_query query = {request->tenant, request_parameter(request, "name"), .limit = 1};
    struct error err;
    if (template_name_check(query.name, "name", &err)) {
        cluster_call(call, &query, 0, done, request);
    } else {
        refuse_unknown(request);
    }
}

static void handle_get(struct request *request)
{
    ask_about_one(request, CALL_FIND_TEMPLATES, on_found);
}

static void handle_delete(struct request *request)
{
    ask_about_one(request, CALL_DELETE_TEMPLATE, on_template);
}

static void handle_tag(struct request *request)
{
    const char *name = request_parameter(request, "name");
    const char *tag = request_parameter(request, "tag");
    const char *version = LATEST_TAG;
    struct tag_request wish = {request->tenant, .tags = {&tag, 1}};
    struct error err;
    bool is_read = template_name_check(name, "name", &err) && tags_check(wish.tags, "tag", &err) &&
                   field_text(request->json, "version", &version, &err);
    AUTO_FREE char *reference =
        text_format("%s%s%s", name, strchr(version, ':') != NULL ? "@" : ":", version);
    wish.reference = reference;
    if (!is_read || !rules_check_template(reference, &err)) {
        request_fail(request, &err);
        return;
    }
    bool removes = text_equal(request->route->method, "DELETE");
    cluster_call(removes ? CALL_UNTAG_TEMPLATE : CALL_TAG_TEMPLATE, &wish, 0, on_template, request);
}

static void on_pruned(void *context, const void *reply, const struct error *err)
{
    const struct prune_report *report = reply;
    if (err != NULL) {
        request_fail(context, err);
        return;
    }
    request_reply(context, 200,
                  json_pack("{s:o, s:o}", "objects", json_of_number(report->objects), "size_bytes",
                            json_of_number(report->bytes)));
}

static void handle_prune(struct request *request)
{
    cluster_call(CALL_PRUNE_TEMPLATES, &(struct template_query){.tenant = request->tenant}, 0,
                 on_pruned, request);
}

const struct route template_routes[] = {
    {"GET", "/v1/templates", .handle = handle_list},
    {"POST", "/v1/templates:prune", .handle = handle_prune},
    {"GET", "/v1/templates/{name}", .handle = handle_get},
    {"DELETE", "/v1/templates/{name}", .handle = handle_delete},
    {"PUT", "/v1/templates/{name}/tags/{tag}", .handle = handle_tag},
    {"DELETE", "/v1/templates/{name}/tags/{tag}", .handle = handle_tag},
    {0},
};
