#include "sandbox.h"

#include "answer.h"
#include "call.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/spelling.h"
#include "common/http/url.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    POLL_INTERVAL_MS = 100,
    OPERATION_TIMEOUT_MS = 15 * 60 * 1000,
};

static const char id_prefix[] = "sbx_";

static bool has_name(const json_t *sandbox, const char *reference)
{
    return answer_is(sandbox, "name", reference);
}

static bool has_id_prefix(const json_t *sandbox, const char *reference)
{
    const char *id = answer_text(sandbox, "id");
    return text_after(id, reference) != NULL ||
           text_after(text_after(id, id_prefix), reference) != NULL;
}

static size_t count_matches(const json_t *sandboxes, const char *reference,
                            bool (*matches)(const json_t *, const char *), struct id *id)
{
    size_t count = 0;
    size_t index = 0;
    const json_t *sandbox = NULL;
    json_array_foreach(sandboxes, index, sandbox) {
        if (matches(sandbox, reference)) {
            text_store(id->text, sizeof(id->text), answer_text(sandbox, "id"));
            count++;
        }
    }
    return count;
}

static bool fail_as_unknown(const json_t *sandboxes, const char *reference, struct error *err)
{
    struct spelling spelling = {.typed = reference};
    size_t index = 0;
    const json_t *sandbox = NULL;
    json_array_foreach(sandboxes, index, sandbox) {
        if (!has_name(sandbox, "")) {
            spelling_offer(&spelling, answer_text(sandbox, "name"));
        }
    }
    if (spelling.nearest == NULL) {
        return error_set(err, ERR_NOT_FOUND, "no sandbox `%s`: `warren ls` lists them", reference);
    }
    return error_set(err, ERR_NOT_FOUND, "no sandbox `%s`: did you mean `%s`?", reference,
                     spelling.nearest);
}

bool sandbox_pick(const json_t *sandboxes, const char *reference, struct id *id, struct error *err)
{
    /* Or `warren rm "$UNSET"` would take whichever sandbox there is. */
    if (text_is_empty(reference)) {
        return error_set(err, ERR_INVALID, "the sandbox's name is empty");
    }
    size_t count = count_matches(sandboxes, reference, has_name, id);
    if (count == 0 && text_after(id_prefix, reference) == NULL) {
        count = count_matches(sandboxes, reference, has_id_prefix, id);
    }
    if (count > 1) {
        return error_set(err, ERR_CONFLICT, "`%s` fits %zu sandboxes: use an id from `warren ls`",
                         reference, count);
    }
    return count == 1 || fail_as_unknown(sandboxes, reference, err);
}

static json_t *list_named(const char *name, struct error *err)
{
    AUTO_FREE char *encoded = url_encode(name);
    AUTO_FREE char *path = text_format("/v1/sandboxes?name=%s", encoded);
    return call_list(path, err);
}

bool sandbox_find(const char *reference, struct id *id, struct error *err)
{
    if (id_is_valid(reference, id_prefix)) {
        text_store(id->text, sizeof(id->text), reference);
        return true;
    }
    /* The filter spares a large tenant the whole list. */
    json_auto_t *candidates = list_named(reference, err);
    if (candidates != NULL && json_array_size(candidates) == 0) {
        json_decref(candidates);
        candidates = call_list("/v1/sandboxes?", err);
    }
    return candidates != NULL && sandbox_pick(candidates, reference, id, err);
}

json_t *sandbox_get(const struct id *id, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s", id->text);
    return call_wait(&(struct call_options){.method = "GET", .path = path}, err);
}

static bool is_under_way(const json_t *operation)
{
    return operation == NULL || answer_is(operation, "state", "queued") ||
           answer_is(operation, "state", "running");
}

/* `accepted` is a lifecycle call's answer. `activity` is shown while it takes its time. Returns
 * the operation if it succeeds. */
static json_t *await_operation(const json_t *accepted, const char *activity, struct error *err)
{
    AUTO_FREE char *id = url_encode(answer_text(accepted, "operation_id"));
    AUTO_FREE char *path = text_format("/v1/operations/%s", id);
    json_auto_t *operation = json_incref(json_object_get(accepted, "operation"));
    uint64_t deadline = clock_steady_ms() + OPERATION_TIMEOUT_MS;
    while (is_under_way(operation)) {
        if (clock_steady_ms() > deadline) {
            error_set(err, ERR_TIMEOUT, "operation %s has still not finished", id);
            return NULL;
        }
        report_progress("%s...", activity);
        json_decref(operation);
        operation = wait_for(POLL_INTERVAL_MS, err)
                        ? call_wait(&(struct call_options){.method = "GET", .path = path}, err)
                        : NULL;
        if (operation == NULL) {
            return NULL;
        }
    }
    report_progress_clear();
    bool succeeded =
        answer_is(operation, "state", "succeeded") || answer_operation_failure(operation, err);
    return succeeded ? json_incref(operation) : NULL;
}

bool sandbox_check_name_is_free(const char *name, struct error *err)
{
    if (text_is_empty(name)) {
        return true;
    }
    json_auto_t *holders = list_named(name, err);
    return holders != NULL &&
           (json_array_size(holders) == 0 ||
            error_set(err, ERR_EXISTS,
                      "the name `%s` is taken: choose another, or `warren rm` that sandbox", name));
}

bool sandbox_create(const json_t *specification, struct id *id, struct error *err)
{
    if (!sandbox_check_name_is_free(answer_text(specification, "name"), err)) {
        return false;
    }
    struct call_options options = {
        .method = "POST",
        .path = "/v1/sandboxes",
        .body = specification,
        .prefer_wait = true,
    };
    json_auto_t *accepted = call_wait(&options, err);
    if (accepted == NULL) {
        return false;
    }
    text_store(id->text, sizeof(id->text), answer_text(accepted, "sandbox_id"));
    if (!id_is_valid(id->text, id_prefix)) {
        return error_set(err, ERR_PROTOCOL, "the server's answer names no sandbox");
    }
    json_auto_t *operation = await_operation(accepted, "Starting a sandbox", err);
    if (operation == NULL || !interrupt_check(err)) {
        sandbox_discard(id);
        return false;
    }
    return true;
}

static json_t *operate(const char *method, const char *path, const json_t *body, struct error *err)
{
    struct call_options options = {
        .method = method, .path = path, .body = body, .prefer_wait = true};
    json_auto_t *accepted = call_wait(&options, err);
    return accepted == NULL ? NULL : await_operation(accepted, "Waiting for the sandbox", err);
}

json_t *sandbox_operate(const struct id *id, const char *suffix, const json_t *body,
                        struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s%s", id->text, suffix);
    json_auto_t *operation = operate("POST", path, body, err);
    if (operation == NULL) {
        return NULL;
    }
    json_t *result = json_object_get(operation, "result");
    return result != NULL ? json_incref(result) : json_object();
}

bool sandbox_act(const struct id *id, const char *action, struct error *err)
{
    AUTO_FREE char *suffix = text_format(":%s", action);
    json_auto_t *result = sandbox_operate(id, suffix, NULL, err);
    return result != NULL;
}

bool sandbox_update(const struct id *id, const json_t *changes, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s", id->text);
    json_auto_t *operation = operate("PATCH", path, changes, err);
    return operation != NULL;
}

bool sandbox_delete(const struct id *id, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s", id->text);
    json_auto_t *operation = operate("DELETE", path, NULL, err);
    return operation != NULL;
}

void sandbox_discard(const struct id *id)
{
    struct error err;
    interrupt_dismiss();
    if (!sandbox_delete(id, &err) && err.code != ERR_NOT_FOUND) {
        report_note("%s may be left until its idle timeout: %s", id->text, err.message);
    }
}
