/* The tools that run a command or a cell. */
#include <inttypes.h>

#include "clip.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "tools.h"
#include "web/fields.h"

enum {
    TIMEOUT_DEFAULT_S = 120,
    TIMEOUT_MAX_S = 3600,
    IMAGES_MAX = 8,
    IMAGE_BASE64_MAX = 5 * MIB,
};

/* Models write for bash, which some images lack. The command is "$0", and so is parsed once. */
static const char best_shell[] =
    "command -v bash >/dev/null && exec bash -c \"$0\"; exec sh -c \"$0\"";

/* A new reference, or NULL. */
static json_t *read_timeout(const struct tool_call *call, struct error *err)
{
    uint64_t seconds = TIMEOUT_DEFAULT_S;
    return field_number(call->arguments, "timeout_seconds", 1, TIMEOUT_MAX_S, &seconds, err)
               ? json_sprintf("%" PRIu64 "s", seconds)
               : NULL;
}

static struct bytes bytes_of_field(const json_t *object, const char *path)
{
    const json_t *value = field_get(object, path);
    return BYTES_OF(json_string_value(value), json_string_length(value));
}

static void add_section(struct tool_call *call, const char *title, struct bytes text,
                        uint64_t dropped, size_t limit)
{
    if (text.size > 0) {
        buffer_append_text(&call->text, title);
        clip_append(&call->text, text, dropped, limit);
    }
}

/* Either stream may use the room that the other leaves. */
static void add_output(struct tool_call *call, struct bytes out, struct bytes errors)
{
    size_t half = CLIP_MAX / 2;
    add_section(call, "", out, answer_number(call->answer, "stdout_dropped_bytes"),
                errors.size < half ? CLIP_MAX - errors.size : half);
    add_section(call, "[stderr]\n", errors, answer_number(call->answer, "stderr_dropped_bytes"),
                out.size < half ? CLIP_MAX - out.size : half);
}

static void tell_exit(struct tool_call *call)
{
    AUTO_BUFFER out = {0};
    AUTO_BUFFER errors = {0};
    base64_decode(bytes_of_field(call->answer, "stdout_base64"), &out);
    base64_decode(bytes_of_field(call->answer, "stderr_base64"), &errors);
    add_output(call, buffer_bytes(&out), buffer_bytes(&errors));
    uint64_t exit_code = answer_number(call->answer, "exit_code");
    if (text_equal(answer_text(call->answer, "status"), "timed_out")) {
        buffer_append_text(&call->text, "[Killed at its timeout. Raise timeout_seconds, or run it "
                                        "in the background with &.]\n");
    } else if (json_is_true(field_get(call->answer, "out_of_memory"))) {
        buffer_append_text(&call->text, "[Killed: the sandbox ran out of memory.]\n");
    }
    buffer_printf(&call->text, "[exit code %" PRIu64 "]\n", exit_code);
    call->is_error = exit_code != 0;
    call_finish(call);
}

void tool_run_command(struct tool_call *call)
{
    const char *command = NULL;
    struct error err;
    json_t *timeout =
        field_text(call->arguments, "command", &command, &err) ? read_timeout(call, &err) : NULL;
    if (timeout == NULL) {
        call_fail(call, &err);
        return;
    }
    json_t *body = json_pack("{s:[s, s, s, s], s:o, s:O*}", "command", "sh", "-c", best_shell,
                             command, "timeout", timeout, "cwd", field_get(call->arguments, "cwd"));
    call_api(call, "POST", "/exec", body, tell_exit);
}

static bool add_plot(struct tool_call *call, const json_t *result, struct buffer *notes)
{
    bool is_png = json_is_string(field_get(result, "png"));
    json_t *base64 = field_get(result, is_png ? "png" : "jpeg");
    if (!json_is_string(base64)) {
        return false;
    }
    if (json_array_size(call->images) < IMAGES_MAX &&
        json_string_length(base64) <= IMAGE_BASE64_MAX) {
        call_add_image(call, is_png ? "image/png" : "image/jpeg", json_incref(base64));
    } else {
        buffer_append_text(notes,
                           "[An image is left out: there are too many, or it is too big.]\n");
    }
    return true;
}

static void add_results(struct tool_call *call)
{
    AUTO_BUFFER values = {0};
    size_t index = 0;
    const json_t *result = NULL;
    json_array_foreach(field_get(call->answer, "results"), index, result) {
        if (!add_plot(call, result, &values)) {
            clip_append(&values, bytes_of_field(result, "text"), 0, SIZE_MAX);
        }
    }
    add_section(call, "[result]\n", buffer_bytes(&values), 0, CLIP_MAX / 2);
}

static void tell_cell(struct tool_call *call)
{
    add_output(call, bytes_of_field(call->answer, "stdout"),
               bytes_of_field(call->answer, "stderr"));
    add_results(call);
    const json_t *error = field_get(call->answer, "error");
    if (error != NULL) {
        AUTO_FREE char *text =
            text_format("%s: %s\n%s", answer_text(error, "name"), answer_text(error, "value"),
                        answer_text(error, "traceback"));
        add_section(call, "[error]\n", bytes_of_text(text), 0, CLIP_MAX / 2);
        call->is_error = true;
    }
    if (call->text.size == 0) {
        buffer_append_text(&call->text, "[The cell ran, and printed nothing.]\n");
    }
    call_finish(call);
}

void tool_run_code(struct tool_call *call)
{
    struct error err;
    json_t *timeout = read_timeout(call, &err);
    if (timeout == NULL) {
        call_fail(call, &err);
        return;
    }
    json_t *body =
        json_pack("{s:O, s:o, s:O*}", "code", field_get(call->arguments, "code"), "timeout",
                  timeout, "language", field_get(call->arguments, "language"));
    call_api(call, "POST", "/code", body, tell_cell);
}
