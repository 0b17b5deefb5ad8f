/* Makes, lists, restarts and removes the interpreter's contexts. */
#include "ask.h"
#include "common/core/text.h"
#include "interpreter.h"
#include "native/native.h"
#include "native/pages.h"
#include "web/fields.h"
#include "web/json.h"
#include "web/steps.h"

#define CONTEXTS_PATH SANDBOX_PATH "/code/contexts"

enum {
    ANSWER_WAIT_MS = 30000,
};

struct errand {
    const char *method;
    const char *path;
    json_t *body;
    step_fn reply;
    json_t *answer; /* the first line of the interpreter's */
};

static json_t *view_context(const json_t *context)
{
    return json_pack("{s:o, s:o, s:o}", "id",
                     json_of_text(json_string_value(json_object_get(context, "id"))), "language",
                     json_of_text(json_string_value(json_object_get(context, "language"))), "cwd",
                     json_of_text(json_string_value(json_object_get(context, "cwd"))));
}

static void reply_created(struct request *request)
{
    const struct errand *errand = request->state;
    request_reply(request, 201, view_context(errand->answer));
}

static void reply_list(struct request *request)
{
    const struct errand *errand = request->state;
    json_t *contexts = json_array();
    size_t index = 0;
    const json_t *context = NULL;
    json_array_foreach(errand->answer, index, context) {
        json_array_append_new(contexts, view_context(context));
    }
    page_send_whole(request, contexts);
}

static void reply_done(struct request *request)
{
    request_reply_empty(request, 204);
}

static bool keep_answer(struct request *request, json_t *value, size_t size, struct error *err)
{
    struct errand *errand = request->state;
    if (errand->answer == NULL) {
        errand->answer = request_keep_json(request, json_incref(value));
    }
    return true;
}

static void on_end(struct request *request)
{
    const struct errand *errand = request->state;
    errand->reply(request);
}

static void on_silence(void *request)
{
    request_refuse(request, ERR_TIMEOUT, "the interpreter does not answer");
}

static void send_errand(struct request *request)
{
    static const struct interpreter_reader reader = {
        .on_line = keep_answer,
        .on_end = on_end,
        .on_failure = request_fail,
    };
    const struct errand *errand = request->state;
    interpreter_ask(request, errand->method, errand->path, json_incref(errand->body), &reader);
    timer_start(request_timer(request, on_silence, request), ANSWER_WAIT_MS);
}

static void begin(struct request *request, struct errand errand)
{
    struct errand *kept = REQUEST_NEW(request, struct errand);
    *kept = errand;
    request->state = kept;
    with_guest(request, send_errand);
}

static void handle_create(struct request *request)
{
    const char *language = NULL;
    const char *cwd = NULL;
    struct error err;
    if (!field_text(request->json, "language", &language, &err) ||
        !field_text(request->json, "cwd", &cwd, &err)) {
        request_fail(request, &err);
        return;
    }
    json_t *body = json_pack("{s:s*, s:s*}", "language", language, "cwd", cwd);
    request_keep_json(request, body);
    begin(request, (struct errand){"POST", "/contexts", body, .reply = reply_created});
}

static void handle_list(struct request *request)
{
    begin(request, (struct errand){"GET", "/contexts", .reply = reply_list});
}

static const char *path_of_context(struct request *request, const char *suffix)
{
    AUTO_FREE char *id = url_encode(request_parameter(request, "context_id"));
    return request_keep(request, text_format("/contexts/%s%s", id, suffix));
}

static void handle_restart(struct request *request)
{
    begin(request,
          (struct errand){"POST", path_of_context(request, "/restart"), .reply = reply_done});
}

static void handle_delete(struct request *request)
{
    begin(request, (struct errand){"DELETE", path_of_context(request, ""), .reply = reply_done});
}

const struct route interpreter_context_routes[] = {
    {"POST", CONTEXTS_PATH, .handle = handle_create},
    {"GET", CONTEXTS_PATH, .handle = handle_list},
    {"POST", CONTEXTS_PATH "/{context_id}:restart", .handle = handle_restart, .body = BODY_BYTES},
    {"DELETE", CONTEXTS_PATH "/{context_id}", .handle = handle_delete, .body = BODY_BYTES},
    {0},
};
