/* The filesystem service, but for watches. */
#include <sys/param.h>

#include "common/core/text.h"
#include "envd_views.h"
#include "files/call.h"
#include "files/listing.h"
#include "rpc.h"
#include "web/fields.h"
#include "web/json.h"

enum {
    ENTRIES_MAX = 100000,
};

static void reply_entry(struct request *request, const void *entry)
{
    request_reply(request, 200, json_pack("{s:o}", "entry", envd_view_entry(entry)));
}

/* For a change: an empty path stands for the default folder, which nobody means to lose. */
static bool read_named_place(struct request *request, const char *field, struct file_place *place,
                             struct error *err)
{
    return rpc_read_place(request, field, place, err) &&
           (!text_is_empty(place->path) || error_invalid(err, field, "%s is required", field));
}

static void serve_stat(struct request *request)
{
    static const struct file_call call = {METHOD_STAT_FILE, .on_reply = reply_entry};
    struct file_place place;
    struct error err;
    if (rpc_read_place(request, "path", &place, &err)) {
        file_call(request, &call, &place);
    } else {
        request_fail(request, &err);
    }
}

static void serve_make(struct request *request)
{
    static const struct file_call call = {METHOD_MAKE_FOLDER, .on_reply = reply_entry};
    struct folder_request make = {.parents = true, .exclusive = true};
    struct error err;
    if (rpc_read_place(request, "path", &make.folder, &err)) {
        file_call(request, &call, &make);
    } else {
        request_fail(request, &err);
    }
}

static void serve_move(struct request *request)
{
    static const struct file_call call = {METHOD_MOVE_FILE, .on_reply = reply_entry};
    struct file_move_request move = {.parents = true};
    struct file_place destination;
    struct error err;
    if (read_named_place(request, "source", &move.source, &err) &&
        read_named_place(request, "destination", &destination, &err)) {
        move.destination = destination.path;
        file_call(request, &call, &move);
    } else {
        request_fail(request, &err);
    }
}

static void serve_remove(struct request *request)
{
    static const struct file_call call = {METHOD_REMOVE_FILE, .on_reply = rpc_reply_nothing};
    struct file_remove_request remove = {.recursive = true};
    struct error err;
    if (read_named_place(request, "path", &remove.file, &err)) {
        file_call(request, &call, &remove);
    } else {
        request_fail(request, &err);
    }
}

static void serve_list(struct request *request)
{
    static const struct listing_style style = {.view = envd_view_entry};
    struct file_list_request list = {.limit = ENTRIES_MAX};
    struct error err;
    if (!rpc_read_place(request, "path", &list.folder, &err) ||
        !field_number(request->json, "depth", 0, UINT32_MAX, &list.depth, &err)) {
        request_fail(request, &err);
        return;
    }
    list.depth = MAX(list.depth, 1);
    file_list(request, &list, &style);
}

const struct rpc_method filesystem_methods[] = {
    {FILESYSTEM_SERVICE "Stat", serve_stat, RPC_UNARY},
    {FILESYSTEM_SERVICE "MakeDir", serve_make, RPC_UNARY},
    {FILESYSTEM_SERVICE "Move", serve_move, RPC_UNARY},
    {FILESYSTEM_SERVICE "Remove", serve_remove, RPC_UNARY},
    {FILESYSTEM_SERVICE "ListDir", serve_list, RPC_UNARY},
    {0},
};
