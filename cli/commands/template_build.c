/* `warren template build`. */
#include <string.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "bodies.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/host/file.h"
#include "context/input.h"
#include "policy_body.h"
#include "template.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

#define PASSWORD_VARIABLE "WARREN_REGISTRY_PASSWORD"

enum {
    DOCKERFILE_SIZE_MAX = 1 * MIB,
    PASSWORD_SIZE_MAX = 16 * KIB,
};

/* `-` is stdin, which may be a pipe. */
static bool read_whole(const char *path, size_t max_size, struct buffer *out, struct error *err)
{
    if (!text_equal(path, "-")) {
        return file_read(path, max_size, out, err);
    }
    out->size += fread(buffer_reserve(out, max_size + 1), 1, max_size + 1, stdin);
    return out->size <= max_size ||
           error_set(err, ERR_TOO_LARGE, "stdin has over %zu bytes", max_size);
}

static char *find_dockerfile(const char *folder)
{
    static const char *const names[] = {"Dockerfile", "dockerfile", "Containerfile",
                                        "e2b.Dockerfile"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = text_format("%s/%s", folder, names[i]);
        if (access(path, F_OK) == 0) {
            return TAKE(path);
        }
    }
    return text_format("%s/%s", folder, names[0]);
}

static void set_digest(json_t *body, const char *field, const struct input *input)
{
    json_object_set_new(body, field, json_sprintf("sha256:%s", input->digest.hex));
}

static bool set_dockerfile(json_t *body, const struct arguments *arguments, struct input *input,
                           struct error *err)
{
    const char *folder = arguments->operands[1];
    const char *given = flag_value(arguments, "file");
    AUTO_FREE char *path = given != NULL ? text_copy(given) : find_dockerfile(folder);
    AUTO_BUFFER file = {0};
    AUTO_BUFFER encoded = {0};
    if (!read_whole(path, DOCKERFILE_SIZE_MAX, &file, err) ||
        (folder != NULL && !input_open_context(input, folder, path, err))) {
        return false;
    }
    base64_encode(buffer_bytes(&file), &encoded);
    json_object_set_new(body, "dockerfile_base64", json_string(buffer_text(&encoded)));
    if (folder != NULL) {
        set_digest(body, "context", input);
    }
    return true;
}

static bool set_source(json_t *body, const struct arguments *arguments, struct input *input,
                       struct error *err)
{
    bool has_dockerfile = arguments->operands[1] != NULL || flag_given(arguments, "file");
    int count = has_dockerfile + flag_given(arguments, "image") + flag_given(arguments, "archive") +
                flag_given(arguments, "from");
    if (count != 1) {
        return error_set(
            err, ERR_INVALID,
            "give just one of: a FOLDER with a Dockerfile, --image, --archive and --from");
    }
    if (has_dockerfile) {
        return set_dockerfile(body, arguments, input, err);
    }
    if (flag_given(arguments, "archive")) {
        bool is_open = input_open_archive(input, flag_value(arguments, "archive"), err);
        set_digest(body, "archive", input);
        return is_open;
    }
    return body_set_text(body, "image", arguments, "image", err) &&
           body_set_text(body, "template", arguments, "from", err);
}

/* The password is never an argument, since every user of this machine can read those. */
static bool set_login(json_t *body, const struct arguments *arguments, struct error *err)
{
    bool is_on_stdin = flag_given(arguments, "password-stdin");
    if (!flag_given(arguments, "registry-user")) {
        return (!is_on_stdin && !flag_given(arguments, "registry")) ||
               error_set(err, ERR_INVALID, "--registry and --password-stdin need --registry-user");
    }
    AUTO_BUFFER password = {0};
    if (is_on_stdin && !read_whole("-", PASSWORD_SIZE_MAX, &password, err)) {
        return false;
    }
    while (password.size > 0 && strchr("\r\n", password.data[password.size - 1]) != NULL) {
        password.size--;
    }
    const char *text = is_on_stdin ? buffer_text(&password) : getenv(PASSWORD_VARIABLE);
    json_t *login = text_is_empty(text) ? NULL : json_pack("{s:s}", "password", text);
    if (login == NULL) {
        return error_set(err, ERR_INVALID,
                         "--registry-user needs a password in UTF-8: set " PASSWORD_VARIABLE
                         ", or use --password-stdin");
    }
    json_object_set_new(body, "registries", json_pack("[o]", login));
    return body_set_text(login, "username", arguments, "registry-user", err) &&
           body_set_text(login, "host", arguments, "registry", err);
}

static bool set_names(json_t *body, const struct arguments *arguments, struct error *err)
{
    json_t *tags = json_array();
    json_object_set_new(body, "tags", tags);
    bool is_text = json_object_set_new(body, "name", json_string(arguments->operands[0])) == 0;
    size_t cursor = 0;
    for (const char *tag; (tag = flag_next_value(arguments, "tag", &cursor)) != NULL;) {
        is_text &= json_array_append_new(tags, json_string(tag)) == 0;
    }
    return is_text || error_set(err, ERR_INVALID, "the name or a tag is not UTF-8");
}

static bool set_policy(json_t *body, const struct arguments *arguments, struct error *err)
{
    bool has_rules = flag_given(arguments, "allow") || flag_given(arguments, "deny") ||
                     flag_given(arguments, "policy");
    if (has_rules && flag_given(arguments, "no-network")) {
        return error_set(err, ERR_INVALID, "--no-network excludes --allow, --deny and --policy");
    }
    return (!has_rules && !flag_given(arguments, "no-network")) ||
           json_object_set_new(body, "network_policy", policy_body(arguments, err)) == 0;
}

static bool fill_body(json_t *body, const struct arguments *arguments, struct input *input,
                      struct error *err)
{
    json_object_set_new(body, "no_cache", json_boolean(flag_given(arguments, "no-cache")));
    return set_names(body, arguments, err) && body_set_shape(body, arguments, err) &&
           body_set_text(body, "description", arguments, "description", err) &&
           body_set_text(body, "target", arguments, "target", err) &&
           body_set_pairs(body, "build_args", arguments, "build-arg", err) &&
           body_set_text(body, "start_command", arguments, "start", err) &&
           body_set_text(body, "ready_command", arguments, "ready", err) &&
           body_set_time(body, "ready_timeout", arguments, "ready-timeout", err) &&
           body_set_time(body, "step_timeout", arguments, "step-timeout", err) &&
           set_policy(body, arguments, err) && set_login(body, arguments, err) &&
           set_source(body, arguments, input, err);
}

/* It asks first, so nothing is uploaded that is there already, or unused, or for a bad Dockerfile.
 */
static json_t *submit(const json_t *body, const struct input *input, struct error *err)
{
    struct call_options call = {.method = "POST", .path = "/v1/builds", .body = body};
    json_t *build = call_wait(&call, err);
    bool lacks_input =
        build == NULL && input->path != NULL && strstr(err->message, input->digest.hex) != NULL;
    return lacks_input && input_upload(input, err) ? call_wait(&call, err) : build;
}

static json_t *await_build(const char *id, struct error *err)
{
    json_t *build = build_follow(id, stderr, err);
    if (build == NULL && interrupt_signal() != 0) {
        struct error failure;
        interrupt_dismiss();
        json_auto_t *canceled = build_cancel(id, &failure);
        report_note(canceled != NULL ? "canceled the build %s" : "could not cancel the build %s",
                    id);
    } else if (build == NULL) {
        error_wrap(err, "lost sight of the build, which `warren template logs %s` follows", id);
    }
    return build;
}

static int build_template(const struct arguments *arguments)
{
    struct error err;
    AUTO_INPUT input = {0};
    json_auto_t *body = json_object();
    if (!fill_body(body, arguments, &input, &err)) {
        return report_failure(&err);
    }
    interrupt_catch();
    json_auto_t *queued = submit(body, &input, &err);
    if (queued == NULL) {
        return report_failure(&err);
    }
    if (flag_given(arguments, "detach")) {
        report_result(queued, answer_text(queued, "id"));
        return 0;
    }
    json_auto_t *build = await_build(answer_text(queued, "id"), &err);
    if (build == NULL || !build_check(build, &err)) {
        return report_failure(&err);
    }
    AUTO_FREE char *reference =
        text_format("%s@%s", answer_text(build, "template"), answer_text(build, "template_digest"));
    report_result(build, reference);
    return 0;
}

static const struct flag build_flags[] = {
    {"file", 'f', "FILE", "The Dockerfile, or - for stdin (default: the one in FOLDER)"},
    {"image", 0, "IMAGE", "Build from an image in a registry"},
    {"archive", 0, "FILE", "Build from what `docker save` wrote, or a tar of an OCI layout"},
    {"from", 0, "TEMPLATE", "Build from another template"},
    {"tag", 't', "TAG", "Give it this tag; may be repeated (default: latest)"},
    {"description", 0, "TEXT", "What the template is for"},
    {"build-arg", 0, "NAME[=VALUE]", "Set an ARG, or pass on your own variable; may be repeated"},
    {"target", 0, "STAGE", "Stop at this stage of the Dockerfile"},
    {"start", 0, "COMMAND", "A shell command that is already running in every new sandbox"},
    {"ready", 0, "COMMAND", "A shell command that succeeds once that is ready"},
    {"ready-timeout", 0, "TIME", "How long to try it (default: 10m)"},
    {"step-timeout", 0, "TIME", "How long one step may take (default: 30m)"},
    {"cpus", 0, "COUNT", "Virtual CPUs of the build, and by default of its sandboxes"},
    {"memory", 'm', "SIZE", "Memory, likewise, such as 512m or 2g"},
    {"no-cache", 0, NULL, "Do every step again"},
    {"no-network", 0, NULL, "Give the steps no network (default: the public internet)"},
    {"registry-user", 0, "NAME",
     "Log in to the registry, with the password in $" PASSWORD_VARIABLE},
    {"password-stdin", 0, NULL, "Read that password from stdin instead"},
    {"registry", 0, "HOST", "Which registry that is, if the images come from several"},
    {"detach", 'd', NULL, "Print the build's id, and do not wait"},
    {0},
};

const struct command_definition template_build_command = {
    .name = "build",
    .operands = "NAME[:TAG] [FOLDER]",
    .summary = "Build a template, and print its name and digest",
    .details = "Examples:\n  warren template build app .\n"
               "  warren template build py --image python:3.13\n"
               "  warren template build web --from base --start 'python3 -m http.server' \\\n"
               "    --ready 'curl -sf localhost:8000'",
    .syntax = {{build_flags, rule_flags}},
    .operands_min = 1,
    .operands_max = 2,
    .run = build_template,
};
