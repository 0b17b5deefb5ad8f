/* Reads the body of POST /v1/builds. */
#include <string.h>

#include "cluster/rules.h"
#include "common/core/text.h"
#include "dockerfile/dockerfile.h"
#include "network/document.h"
#include "sources.h"
#include "templates.h"
#include "web/fields.h"

enum {
    PASSWORD_MAX = 16 * KIB,
};

static bool field_short_text(const json_t *body, const char *field, size_t max_size,
                             const char **text, struct error *err)
{
    return field_text(body, field, text, err) &&
           (*text == NULL || strlen(*text) <= max_size ||
            error_invalid(err, field, "%s may have %zu bytes", field, max_size));
}

bool template_read_sizes(const json_t *body, uint64_t *vcpus, uint64_t *memory_mib,
                         struct error *err)
{
    json_t *resources = NULL;
    return field_object(body, "resources", &resources, err) &&
           field_number(body, "resources.vcpu", 1, VCPUS_MAX, vcpus, err) &&
           field_number(body, "resources.memory_mib", MEMORY_MIB_MIN, MEMORY_MIB_MAX, memory_mib,
                        err);
}

bool build_read_name(struct request *request, const char *name, struct build_record *build,
                     struct error *err)
{
    char *bare_name = request_keep(request, text_copy(name));
    const char *tag = NULL;
    struct texts more = {0};
    if (!template_name_split(bare_name, &tag, err) ||
        !field_texts(request, request->json, "tags", &more, err)) {
        return false;
    }
    const char **tags = request_keep(request, NEW_ARRAY(const char *, more.count + 1));
    size_t count = 0;
    if (tag != NULL || more.count == 0) {
        tags[count++] = tag != NULL ? tag : LATEST_TAG;
    }
    for (size_t i = 0; i < more.count; i++) {
        tags[count++] = more.items[i];
    }
    build->name = bare_name;
    build->tags = (struct texts){tags, count};
    return tags_check(build->tags, "tags", err);
}

/* ---- The source ---- */

static bool read_dockerfile(struct request *request, struct build_request *wish, struct error *err)
{
    const json_t *body = request->json;
    struct dockerfile_options options = {0};
    const char *text = NULL;
    const char *context = NULL;
    AUTO_BUFFER file = {0};
    if (!field_text(body, "dockerfile", &text, err) ||
        !field_base64(body, "dockerfile_base64", &file, err) ||
        !field_text(body, "target", &options.target, err) ||
        !field_text(body, "context", &context, err) ||
        !field_variables(request, body, "build_args", &options.arguments, err) ||
        !(rules_check_env(&options.arguments, err) || error_wrap(err, "build_args")) ||
        (context != NULL && (options.context = upload_hex(context, "context", err)) == NULL)) {
        return false;
    }
    const struct build_request *parsed = request_keep(
        request,
        dockerfile_parse(text != NULL ? bytes_of_text(text) : buffer_bytes(&file), &options, err));
    if (parsed != NULL) {
        wish->recipe.stages = parsed->recipe.stages;
        wish->notes = parsed->notes;
    }
    return parsed != NULL;
}

static bool read_plain_source(const json_t *body, const char *field, struct build_source *source,
                              struct error *err)
{
    static const char *const of_dockerfiles[] = {"context", "build_args", "target"};
    for (size_t i = 0; i < COUNT_OF(of_dockerfiles); i++) {
        if (field_get(body, of_dockerfiles[i]) != NULL) {
            return error_invalid(err, of_dockerfiles[i], "%s needs a Dockerfile",
                                 of_dockerfiles[i]);
        }
    }
    const char *text = NULL;
    if (!field_text(body, field, &text, err)) {
        return false;
    }
    if (text_equal(field, "archive")) {
        *source = (struct build_source){SOURCE_ARCHIVE, .reference = upload_hex(text, field, err)};
        return source->reference != NULL;
    }
    *source = (struct build_source){SOURCE_TEMPLATE, .reference = text};
    return text_equal(field, "image") ? source_of_image(text, source, err)
                                      : rules_check_template(text, err);
}

static bool read_source(struct request *request, struct build_request *wish, struct error *err)
{
    static const char *const fields[] = {"image", "archive", "template", "dockerfile",
                                         "dockerfile_base64"};
    const char *field = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (field_get(request->json, fields[i]) != NULL) {
            field = fields[i];
            count++;
        }
    }
    if (count != 1) {
        return error_invalid(err, "image",
                             "a build takes just one of image, archive, template and dockerfile");
    }
    if (text_after(field, "dockerfile") != NULL) {
        return read_dockerfile(request, wish, err);
    }
    struct build_stage *stage = REQUEST_NEW(request, struct build_stage);
    wish->recipe.stages = (struct build_stage_list){stage, 1};
    return read_plain_source(request->json, field, &stage->source, err);
}

/* ---- Credentials ---- */

bool build_read_login(const json_t *login, struct build_source *source, struct error *err)
{
    return field_require(login, "username", err) && field_require(login, "password", err) &&
           field_short_text(login, "username", LABEL_MAX, &source->username, err) &&
           field_short_text(login, "password", PASSWORD_MAX, &source->password, err);
}

/* A password goes to one registry only. One that names none needs all images to come from one. */
static bool apply_login(const json_t *login, struct build_stage *stages, size_t count,
                        struct error *err)
{
    static const char *const known[] = {"host", "username", "password", NULL};
    const char *host = NULL;
    struct build_source given = {0};
    if (!field_only(login, NULL, known, err) || !field_text(login, "host", &host, err) ||
        !build_read_login(login, &given, err)) {
        return false;
    }
    AUTO_FREE char *chosen = host == NULL ? NULL : text_copy(registry_canonical(host));
    for (size_t i = 0; i < count; i++) {
        struct build_source *source = &stages[i].source;
        if (source->kind != SOURCE_IMAGE) {
            continue;
        }
        AUTO_FREE char *registry = registry_of_image(source->reference);
        chosen = chosen != NULL ? chosen : text_copy(registry);
        if (text_equal(registry, chosen)) {
            source->username = given.username;
            source->password = given.password;
        } else if (host == NULL) {
            return error_set(err, ERR_INVALID,
                             "images come from %.64s and %.64s: say which host the password is for",
                             chosen, registry);
        }
    }
    return true;
}

static bool read_logins(struct request *request, struct build_recipe *recipe, struct error *err)
{
    json_t *logins = NULL;
    if (!field_array(request->json, "registries", &logins, err)) {
        return false;
    }
    if (json_array_size(logins) > BUILD_STAGES_MAX) {
        return error_invalid(err, "registries", "registries may have %d logins", BUILD_STAGES_MAX);
    }
    request->holds_secrets |= json_array_size(logins) > 0;
    size_t count = recipe->stages.count;
    struct build_stage *stages = request_keep(request, NEW_ARRAY(struct build_stage, count));
    memcpy(stages, recipe->stages.items, count * sizeof(*stages));
    recipe->stages.items = stages;
    for (size_t i = 0; i < json_array_size(logins); i++) {
        if (!apply_login(json_array_get(logins, i), stages, count, err)) {
            error_wrap(err, "registries[%zu]", i);
            return error_detail(err, "registries");
        }
    }
    return true;
}

bool build_read_commands(const json_t *body, const char *start_field, const char *ready_field,
                         struct build_recipe *recipe, struct error *err)
{
    return field_short_text(body, start_field, TEMPLATE_COMMAND_MAX, &recipe->start_command, err) &&
           field_short_text(body, ready_field, TEMPLATE_COMMAND_MAX, &recipe->ready_command, err);
}

bool build_read_request(struct request *request, struct build_request *wish, struct error *err)
{
    const json_t *body = request->json;
    struct build_record *build = &wish->build;
    struct build_recipe *recipe = &wish->recipe;
    const char *name = NULL;
    return field_require(body, "name", err) && field_text(body, "name", &name, err) &&
           build_read_name(request, name, build, err) &&
           field_short_text(body, "description", TEMPLATE_DESCRIPTION_MAX, &build->description,
                            err) &&
           template_read_sizes(body, &build->vcpus, &build->memory_mib, err) &&
           read_source(request, wish, err) && read_logins(request, recipe, err) &&
           build_read_commands(body, "start_command", "ready_command", recipe, err) &&
           field_duration(body, "ready_timeout", &recipe->ready_timeout_ms, err) &&
           field_duration(body, "step_timeout", &recipe->step_timeout_ms, err) &&
           field_bool(body, "no_cache", &recipe->skip_cache, err) &&
           document_read_policy(request, body, "network_policy", &wish->network, err);
}
