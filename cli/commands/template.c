/* `warren template`, but for builds. */
#include "template.h"

#include <inttypes.h>
#include <string.h>

#include "api/answer.h"
#include "api/call.h"
#include "bodies.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "listing.h"
#include "terminal/report.h"

enum {
    SHORT_DIGEST_LENGTH = sizeof("sha256:") - 1 + 12,
};

/* The tag or the digest of a reference; without one, `latest`. */
static const char *version_of(const char *reference)
{
    const char *mark = strpbrk(reference, ":@");
    return mark == NULL ? LATEST_TAG : mark + 1;
}

/* Calls the template that a reference names, and then `suffix`. */
static json_t *call_template(const char *method, const char *reference, const char *suffix,
                             const json_t *body, struct error *err)
{
    AUTO_FREE char *name = text_of_bytes(BYTES_OF(reference, strcspn(reference, ":@")));
    AUTO_FREE char *encoded = url_encode(name);
    AUTO_FREE char *path = text_format("/v1/templates/%s%s", encoded, suffix);
    return call_wait(&(struct call_options){.method = method, .path = path, .body = body}, err);
}

static void add_shape(struct table *table, const json_t *item)
{
    const json_t *resources = json_object_get(item, "resources");
    table_add(table, "%" PRId64, answer_number(resources, "vcpu"));
    table_add(table, "%s",
              phrase_of_size((uint64_t)answer_number(resources, "memory_mib") * MIB).text);
}

static void add_variant(struct table *table, const json_t *variant)
{
    int64_t size = answer_number(variant, "artifact_size_bytes");
    table_add(table, "%.*s", SHORT_DIGEST_LENGTH, answer_text(variant, "content_hash"));
    add_shape(table, variant);
    table_add(table, "%s", size > 0 ? phrase_of_size((uint64_t)size).text : "");
    table_add(table, "%s", phrase_of_age(answer_text(variant, "built_at"), clock_unix_ms()).text);
}

static void add_template(struct table *table, const json_t *template)
{
    const json_t *variants = json_object_get(template, "variants");
    size_t count = json_is_true(json_object_get(template, "stock")) ? 1 : json_array_size(variants);
    AUTO_BUFFER tags = {0};
    for (size_t i = 0; i < count; i++) {
        answer_join(json_array_get(variants, i), "tags", ",", &tags);
    }
    table_add(table, "%s", answer_text(template, "name"));
    table_add(table, "%s", buffer_text(&tags));
    add_variant(table, json_array_get(variants, 0));
}

static int list(const struct arguments *arguments)
{
    static const char *const headings[] = {"NAME",   "TAGS", "NEWEST", "CPUS",
                                           "MEMORY", "SIZE", "BUILT",  NULL};
    return listing_show("/v1/templates?", headings, add_template);
}

static int show_versions(const json_t *template, const struct error *err)
{
    static const char *const headings[] = {"TAGS", "DIGEST", "CPUS", "MEMORY",
                                           "SIZE", "BUILT",  NULL};
    if (template == NULL || report_wants_json()) {
        return listing_show_one(template, "name", err);
    }
    if (!text_is_empty(answer_text(template, "description"))) {
        report_result(NULL, answer_text(template, "description"));
    }
    struct table *table = table_new(headings);
    const json_t *variants = json_object_get(template, "variants");
    for (size_t i = 0; i < json_array_size(variants); i++) {
        AUTO_BUFFER tags = {0};
        answer_join(json_array_get(variants, i), "tags", ",", &tags);
        table_add(table, "%s", buffer_text(&tags));
        add_variant(table, json_array_get(variants, i));
    }
    table_finish(table, stdout);
    return 0;
}

static int show(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *template = call_template("GET", arguments->operands[0], "", NULL, &err);
    return show_versions(template, &err);
}

static json_t *call_tag(const char *method, const char *reference, const char *tag,
                        const json_t *body, struct error *err)
{
    AUTO_FREE char *encoded = url_encode(tag);
    AUTO_FREE char *suffix = text_format("/tags/%s", encoded);
    return call_template(method, reference, suffix, body, err);
}

/* Sets a field to a reference's version. */
static json_t *body_with_version(const char *field, const char *reference, struct error *err)
{
    json_t *body = json_pack("{s:s}", field, version_of(reference));
    if (body == NULL) {
        error_set(err, ERR_INVALID, "the template's tag is not UTF-8");
    }
    return body;
}

static int tag_version(const struct arguments *arguments)
{
    struct error err;
    const char *reference = arguments->operands[0];
    json_auto_t *body = body_with_version("version", reference, &err);
    json_auto_t *template =
        body == NULL ? NULL : call_tag("PUT", reference, arguments->operands[1], body, &err);
    return show_versions(template, &err);
}

static int remove_one(const struct arguments *arguments)
{
    struct error err;
    const char *reference = arguments->operands[0];
    json_auto_t *template = NULL;
    if (strchr(reference, '@') != NULL) {
        error_set(&err, ERR_INVALID, "a version cannot be deleted alone: remove its tags");
    } else if (strchr(reference, ':') != NULL) {
        template = call_tag("DELETE", reference, version_of(reference), NULL, &err);
    } else {
        template = call_template("DELETE", reference, "", NULL, &err);
    }
    if (template == NULL) {
        return report_failure(&err);
    }
    report_result(template, reference);
    return 0;
}

static void add_pool(struct table *table, const json_t *pool)
{
    table_add(table, "%s:%s", answer_text(pool, "template"), answer_text(pool, "tag"));
    add_shape(table, pool);
    table_add(table, "%" PRId64 "/%" PRId64, answer_number(pool, "ready"),
              answer_number(pool, "size"));
}

static int set_pool(const struct arguments *arguments)
{
    static const char *const headings[] = {"TEMPLATE", "CPUS", "MEMORY", "READY", NULL};
    if (arguments->operand_count == 0) {
        return listing_show("/v1/pools?", headings, add_pool);
    }
    struct error err;
    uint64_t size = 0;
    const char *reference = arguments->operands[0];
    if (!text_to_number(arguments->operands[1], POOL_SIZE_MAX, &size)) {
        error_set(&err, ERR_INVALID, "give the pool a size from 0 to %d", POOL_SIZE_MAX);
        return report_failure(&err);
    }
    json_auto_t *body = body_with_version("tag", reference, &err);
    if (body == NULL || !body_set_shape(body, arguments, &err)) {
        return report_failure(&err);
    }
    json_object_set_new(body, "size", json_integer((json_int_t)size));
    json_auto_t *pool = call_template("PUT", reference, "/pool", body, &err);
    return listing_show_one(pool, "template", &err);
}

static int prune(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *report =
        call_wait(&(struct call_options){.method = "POST", .path = "/v1/templates:prune"}, &err);
    if (report == NULL) {
        return report_failure(&err);
    }
    AUTO_FREE char *line =
        text_format("%s in %" PRId64 " objects",
                    phrase_of_size((uint64_t)answer_number(report, "size_bytes")).text,
                    answer_number(report, "objects"));
    report_result(report, line);
    return 0;
}

static const struct flag pool_flags[] = {
    {"cpus", 0, "COUNT", "Virtual CPUs of its sandboxes (default: the template's)"},
    {"memory", 'm', "SIZE", "Their memory (default: the template's)"},
    {0},
};

static const struct command_definition *const template_commands[] = {
    &template_build_command,
    &(const struct command_definition){
        .name = "ls",
        .alias = "list",
        .summary = "List templates",
        .run = list,
    },
    &(const struct command_definition){
        .name = "show",
        .alias = "inspect",
        .operands = "NAME",
        .summary = "Show a template's versions",
        .operands_min = 1,
        .operands_max = 1,
        .run = show,
    },
    &(const struct command_definition){
        .name = "tag",
        .operands = "NAME[:TAG|@DIGEST] TAG",
        .summary = "Give a version a tag, which moves if it exists",
        .operands_min = 2,
        .operands_max = 2,
        .run = tag_version,
    },
    &(const struct command_definition){
        .name = "rm",
        .alias = "delete",
        .operands = "NAME[:TAG]",
        .summary = "Delete a template, or one tag; its sandboxes and snapshots keep working",
        .operands_min = 1,
        .operands_max = 1,
        .run = remove_one,
    },
    &(const struct command_definition){
        .name = "pool",
        .operands = "[NAME[:TAG] SIZE]",
        .summary = "Keep so many warm sandboxes of a template, or list the pools",
        .syntax = {{pool_flags}},
        .operands_max = 2,
        .run = set_pool,
    },
    &template_builds_command,
    &template_logs_command,
    &template_cancel_command,
    &(const struct command_definition){
        .name = "prune",
        .summary = "Remove the uploads, cached steps and layers that nothing needs",
        .run = prune,
    },
    NULL,
};

const struct command_definition template_command = {
    .name = "template",
    .summary = "Build and manage templates",
    .subcommands = template_commands,
};
