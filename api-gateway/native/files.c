/* SPACE's verbs for looking at files and rearranging them. */
#include "files.h"

#include <string.h>

#include "common/core/clock.h"
#include "common/core/text.h"
#include "files/call.h"
#include "files/download.h"
#include "files/listing.h"
#include "files/rules.h"
#include "native.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    LIST_ENTRIES_MAX = 10000,
    READ_LENGTH_MAX = 16 * MIB,
};

bool native_read_place(const struct request *request, const json_t *object, const char *field,
                       struct file_place *place, struct error *err)
{
    return field_require(object, field, err) && field_text(object, field, &place->path, err) &&
           (!text_is_empty(place->path) || error_invalid(err, field, "%s is empty", field)) &&
           field_text(request->json, "user", &place->user, err) &&
           file_check_place(place, field, err);
}

const char *native_change_id(struct request *request, size_t index)
{
    const struct idempotency *idempotency = request->idempotency;
    if (!idempotency->has_key) {
        return NULL;
    }
    return request_keep(request, text_format("%s/%zu", idempotency->uuid.text, index));
}

static json_t *entry_json(const struct file_entry *entry)
{
    return json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "path", json_of_text(entry->path),
        "name", json_of_file_name(entry->path), "file_type", file_type_name(entry->type),
        "size_bytes", json_of_number(entry->size), "mode", json_of_number(entry->mode),
        "modified_at", json_string(clock_format(entry->modified_at).text), "owner_uid",
        json_of_number(entry->uid), "owner_gid", json_of_number(entry->gid), "symlink_target",
        json_of_text_or_null(entry->link_text), "link_count", json_of_number(entry->link_count));
}

static void reply_ok(struct request *request, const void *reply)
{
    request_reply(request, 200, json_pack("{s:b}", "ok", true));
}

static void reply_entry(struct request *request, const void *entry)
{
    request_reply(request, 200, json_pack("{s:o}", "entry", entry_json(entry)));
}

static void send_stat(struct request *request)
{
    static const struct file_call call = {METHOD_STAT_FILE, .on_reply = reply_entry};
    file_call(request, &call, request->state);
}

static void handle_stat(struct request *request)
{
    struct file_place *place = REQUEST_NEW(request, struct file_place);
    request->state = place;
    struct error err;
    if (native_read_place(request, request->json, "path", place, &err)) {
        with_guest(request, send_stat);
    } else {
        request_fail(request, &err);
    }
}

static void refuse_listing(struct request *request, const struct error *err)
{
    struct error refusal = *err;
    if (err->code == ERR_TOO_LARGE) {
        error_invalid(&refusal, "depth", "%s", err->message);
    }
    request_fail(request, &refusal);
}

static void send_list(struct request *request)
{
    static const struct listing_style style = {entry_json, refuse_listing};
    file_list(request, request->state, &style);
}

static void handle_list(struct request *request)
{
    struct file_list_request *list = REQUEST_NEW(request, struct file_list_request);
    request->state = list;
    list->depth = 1;
    list->limit = LIST_ENTRIES_MAX;
    struct error err;
    if (native_read_place(request, request->json, "path", &list->folder, &err) &&
        field_number(request->json, "depth", 1, UINT32_MAX, &list->depth, &err) &&
        field_texts(request, request->json, "globs", &list->globs, &err) &&
        file_check_list(list->globs, FILE_GLOBS_MAX, "globs", &err)) {
        if (list->globs.count > 0 && field_get(request->json, "depth") == NULL) {
            list->depth = 0;
        }
        with_guest(request, send_list);
    } else {
        request_fail(request, &err);
    }
}

static void send_read(struct request *request)
{
    download_span(request, request->state);
}

static void handle_read(struct request *request)
{
    struct file_read_request *read = REQUEST_NEW(request, struct file_read_request);
    request->state = read;
    struct error err;
    if (native_read_place(request, request->json, "path", &read->file, &err) &&
        field_number(request->json, "offset", 0, INT64_MAX, &read->offset, &err) &&
        field_require(request->json, "length", &err) &&
        field_number(request->json, "length", 1, READ_LENGTH_MAX, &read->length, &err)) {
        with_guest(request, send_read);
    } else {
        request_fail(request, &err);
    }
}

static void send_mkdir(struct request *request)
{
    static const struct file_call call = {METHOD_MAKE_FOLDER, .on_reply = reply_ok};
    file_call(request, &call, request->state);
}

static void reach_for_mkdir(struct request *request)
{
    with_guest(request, send_mkdir);
}

static void handle_mkdir(struct request *request)
{
    struct folder_request *make = REQUEST_NEW(request, struct folder_request);
    request->state = make;
    make->parents = true;
    struct error err;
    if (native_read_place(request, request->json, "path", &make->folder, &err) &&
        field_bool(request->json, "parents", &make->parents, &err)) {
        with_idempotency(request, reach_for_mkdir);
    } else {
        request_fail(request, &err);
    }
}

static void send_remove(struct request *request)
{
    static const struct file_call call = {METHOD_REMOVE_FILE, .on_reply = reply_ok};
    file_call(request, &call, request->state);
}

static void reach_for_remove(struct request *request)
{
    with_guest(request, send_remove);
}

static void handle_remove(struct request *request)
{
    struct file_remove_request *removal = REQUEST_NEW(request, struct file_remove_request);
    request->state = removal;
    struct error err;
    if (native_read_place(request, request->json, "path", &removal->file, &err) &&
        field_bool(request->json, "recursive", &removal->recursive, &err)) {
        with_idempotency(request, reach_for_remove);
    } else {
        request_fail(request, &err);
    }
}

static void send_rename(struct request *request)
{
    static const struct file_call call = {METHOD_MOVE_FILE, .on_reply = reply_ok};
    struct file_move_request *move = request->state;
    move->change_id = native_change_id(request, 0);
    file_call(request, &call, move);
}

static void reach_for_rename(struct request *request)
{
    with_guest(request, send_rename);
}

static void handle_rename(struct request *request)
{
    struct file_move_request *move = REQUEST_NEW(request, struct file_move_request);
    request->state = move;
    struct file_place destination = {0};
    struct error err;
    if (native_read_place(request, request->json, "old_path", &move->source, &err) &&
        native_read_place(request, request->json, "new_path", &destination, &err)) {
        move->destination = destination.path;
        with_idempotency(request, reach_for_rename);
    } else {
        request_fail(request, &err);
    }
}

const struct route native_file_routes[] = {
    {"POST", SANDBOX_PATH "/files:stat", .handle = handle_stat},
    {"POST", SANDBOX_PATH "/files:list", .handle = handle_list},
    {"POST", SANDBOX_PATH "/files:read", .handle = handle_read},
    {"POST", SANDBOX_PATH "/files:mkdir", .handle = handle_mkdir},
    {"POST", SANDBOX_PATH "/files:remove", .handle = handle_remove},
    {"POST", SANDBOX_PATH "/files:rename", .handle = handle_rename},
    {0},
};
