/* `warren code`: one cell in a sandbox's code interpreter. */
#include <string.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/events.h"
#include "api/sandbox.h"
#include "api/transfer.h"
#include "bodies.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/host/file.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    CODE_MAX = 4 * MIB,
    IMAGE_MODE = 0644,
};

struct cell {
    const char *image_folder; /* or NULL */
    size_t image_count;
    struct event_parser parser;
    bool has_ended;
    bool raised;
    bool has_failed;
    struct error failure;
    bool done;
};

static void print_field(const json_t *event, const char *key, FILE *out)
{
    const json_t *text = json_object_get(event, key);
    fwrite(answer_text(event, key), 1, json_string_length(text), out);
    fflush(out);
}

static bool save_image(struct cell *cell, const json_t *result, const char *format,
                       struct error *err)
{
    if (cell->image_folder == NULL) {
        report_note("the cell made an image: --images FOLDER keeps those");
        return true;
    }
    AUTO_BUFFER image = {0};
    AUTO_FREE char *path =
        text_format("%s/%zu.%s", cell->image_folder, ++cell->image_count, format);
    if (!base64_decode(bytes_of_text(answer_text(result, format)), &image)) {
        return error_set(err, ERR_PROTOCOL, "an image of the cell is not base64");
    }
    report_note("saving %s", path);
    return folder_make(cell->image_folder, IMAGE_MODE | 0111, err) &&
           file_replace(path, buffer_bytes(&image), IMAGE_MODE, err);
}

static bool show(struct cell *cell, const json_t *event, struct error *err)
{
    if (answer_is(event, "type", "stdout") || answer_is(event, "type", "stderr")) {
        print_field(event, "text", answer_is(event, "type", "stdout") ? stdout : stderr);
    } else if (json_object_get(event, "png") != NULL || json_object_get(event, "jpeg") != NULL) {
        return save_image(cell, event, json_object_get(event, "png") != NULL ? "png" : "jpeg", err);
    } else if (answer_is(event, "type", "result")) {
        puts(answer_text(event, "text"));
    } else if (answer_is(event, "type", "end") && cell->raised) {
        const json_t *error = json_object_get(event, "error");
        if (text_is_empty(answer_text(error, "traceback"))) {
            fprintf(stderr, "%s: %s\n", answer_text(error, "name"), answer_text(error, "value"));
        } else {
            fprintf(stderr, "%s\n", answer_text(error, "traceback"));
        }
    }
    return true;
}

static void on_event(void *context, struct bytes data, const char *id)
{
    struct cell *cell = context;
    json_auto_t *event = json_loadb((const char *)data.data, data.size, JSON_ALLOW_NUL, NULL);
    if (answer_is(event, "type", "end")) {
        cell->has_ended = true;
        cell->raised = !answer_is(event, "status", "succeeded");
    }
    if (answer_is(event, "type", "failure")) {
        cell->has_failed = !answer_failure(event, &cell->failure);
    } else if (report_wants_json()) {
        report_json(event);
    } else if (!cell->has_failed) {
        cell->has_failed = !show(cell, event, &cell->failure);
    }
}

static void on_data(void *context, struct bytes bytes)
{
    struct cell *cell = context;
    struct error err;
    if (!cell->has_failed && !event_parser_feed(&cell->parser, bytes, &err)) {
        cell->failure = err;
        cell->has_failed = true;
    }
    cell->done = cell->has_failed;
}

static void on_end(void *context, const struct error *err)
{
    struct cell *cell = context;
    if (err != NULL) {
        cell->failure = *err;
        cell->has_failed = true;
    } else if (!cell->has_ended && !cell->has_failed) {
        error_set(&cell->failure, ERR_DISCONNECTED, "the answer ended before the cell did");
        cell->has_failed = true;
    }
    cell->done = true;
}

static json_t *read_cell(const struct arguments *arguments, struct error *err)
{
    static const char *const no_words[] = {NULL};
    const char *code = arguments->operands[1];
    AUTO_BUFFER input = {0};
    if (code == NULL && !file_read("/dev/stdin", CODE_MAX, &input, err)) {
        return NULL;
    }
    json_auto_t *body = command_body(arguments, no_words, err);
    if (body == NULL) {
        return NULL;
    }
    json_t *fields =
        json_pack("{s:o, s:s*}", "code",
                  code == NULL ? json_stringn(buffer_text(&input), input.size) : json_string(code),
                  "language", flag_value(arguments, "language"));
    json_object_del(body, "command");
    if (json_object_update_new(body, fields) != 0) {
        error_set(err, ERR_INVALID, "the code is not UTF-8");
        return NULL;
    }
    return json_incref(body);
}

static int run_cell(const struct arguments *arguments)
{
    static const char *const headers[] = {"Accept: text/event-stream", NULL};
    static const struct transfer_handler handler = {.on_data = on_data, .on_end = on_end};
    struct error err;
    struct id sandbox;
    json_auto_t *body = read_cell(arguments, &err);
    if (body == NULL || !sandbox_find(arguments->operands[0], &sandbox, &err)) {
        return report_failure(&err);
    }
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/code", sandbox.text);
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    struct cell cell = {.image_folder = flag_value(arguments, "images")};
    cell.parser = (struct event_parser){.on_event = on_event, .context = &cell};
    const struct request request = {"POST", path, .headers = headers, .json = text};
    struct transfer *transfer = transfer_start(&request, &handler, &cell);
    bool has_waited = wait_until(&cell.done, 0, &err);
    transfer_free(transfer);
    event_parser_reset(&cell.parser);
    if (!has_waited || cell.has_failed) {
        return report_failure(has_waited ? &cell.failure : &err);
    }
    return cell.raised ? EXIT_FAILURE : 0;
}

static const struct flag code_flags[] = {
    {"language", 0, "NAME", "python (the default), javascript, typescript or bash"},
    {"images", 0, "FOLDER", "Save the cell's plots there, as 1.png, 2.png and so on"},
    {"timeout", 0, "TIME", "Interrupt the cell after so long"},
    {0},
};

const struct command_definition code_command = {
    .name = "code",
    .operands = "SANDBOX [CODE]",
    .summary = "Run a cell in a sandbox's code interpreter",
    .details = "Without CODE it reads stdin. Variables last from one cell to the next.\n"
               "The sandbox must come from the template code-interpreter-v1.",
    .syntax = {{code_flags, env_flags}},
    .operands_min = 1,
    .operands_max = 2,
    .run = run_cell,
};
