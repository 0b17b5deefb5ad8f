/* Files and folders of any size, as the raw body of a request or a response. */
#include <string.h>
#include <sys/stat.h>

#include "common/core/text.h"
#include "files/call.h"
#include "files/download.h"
#include "files/rules.h"
#include "native.h"
#include "web/json.h"
#include "web/steps.h"

static bool read_place(const struct request *request, struct file_place *place, struct error *err)
{
    *place = (struct file_place){request_query(request, "path"), request_query(request, "user")};
    return (!text_is_empty(place->path) || error_invalid(err, "path", "the query needs a path")) &&
           file_check_place(place, "path", err);
}

/* Coded or partial bytes would be stored as if they were the whole file. */
static bool check_body_is_plain(const struct request *request, struct error *err)
{
    const char *coding = request_header(request, "content-encoding");
    if (coding != NULL && strcasecmp(coding, "identity") != 0) {
        return error_set(err, ERR_BAD_MEDIA_TYPE, "this route takes no Content-Encoding");
    }
    return request_header(request, "content-range") == NULL ||
           error_set(err, ERR_UNSUPPORTED, "this route takes no Content-Range");
}

static bool read_mode(const char *text, struct file_write_request *write, struct error *err)
{
    write->set_mode = text != NULL;
    return text == NULL || file_parse_mode(text, &write->mode, err);
}

static void send_content(struct request *request)
{
    download_file(request, request->state);
}

static void handle_get_content(struct request *request)
{
    struct file_place *place = REQUEST_NEW(request, struct file_place);
    request->state = place;
    struct error err;
    if (read_place(request, place, &err)) {
        with_guest(request, send_content);
    } else {
        request_fail(request, &err);
    }
}

static void reply_written(struct request *request, const void *reply)
{
    const struct file_entry *entry = reply;
    request_reply(request, 200,
                  json_pack("{s:o, s:o}", "path", json_of_text(entry->path), "bytes_written",
                            json_of_number(entry->size)));
}

static void take_content(struct request *request)
{
    static const struct file_call call = {METHOD_WRITE_FILE, .on_reply = reply_written};
    file_call_with_body(request, &call, request->state);
}

static void handle_put_content(struct request *request)
{
    struct file_write_request *write = REQUEST_NEW(request, struct file_write_request);
    request->state = write;
    write->parents = true;
    struct error err;
    if (read_place(request, &write->file, &err) && check_body_is_plain(request, &err) &&
        read_mode(request_query(request, "mode"), write, &err)) {
        with_guest(request, take_content);
    } else {
        request_fail(request, &err);
    }
}

static struct texts read_globs(struct request *request)
{
    const struct url_query *query = &request->query;
    const char **globs = request_keep(request, NEW_ARRAY(const char *, query->count));
    size_t count = 0;
    for (size_t i = 0; i < query->count; i++) {
        if (text_equal(query->parameters[i].name, "glob")) {
            globs[count++] = query->parameters[i].value;
        }
    }
    return (struct texts){globs, count};
}

static void send_archive(struct request *request)
{
    download_archive(request, request->state);
}

static void handle_get_archive(struct request *request)
{
    struct pack_request *pack = REQUEST_NEW(request, struct pack_request);
    request->state = pack;
    pack->globs = read_globs(request);
    struct error err;
    if (read_place(request, &pack->folder, &err) &&
        file_check_list(pack->globs, FILE_GLOBS_MAX, "glob", &err)) {
        with_guest(request, send_archive);
    } else {
        request_fail(request, &err);
    }
}

static void reply_unpacked(struct request *request, const void *reply)
{
    const struct unpack_reply *totals = reply;
    request_reply(request, 200,
                  json_pack("{s:o, s:o}", "entries_written", json_of_number(totals->entries),
                            "bytes_written", json_of_number(totals->bytes)));
}

static void take_archive(struct request *request)
{
    static const struct file_call call = {METHOD_UNPACK, .on_reply = reply_unpacked};
    file_call_with_body(request, &call, request->state);
}

static void handle_put_archive(struct request *request)
{
    struct file_place *place = REQUEST_NEW(request, struct file_place);
    request->state = place;
    struct error err;
    if (read_place(request, place, &err) && check_body_is_plain(request, &err)) {
        with_guest(request, take_archive);
    } else {
        request_fail(request, &err);
    }
}

const struct route native_file_stream_routes[] = {
    {"GET", SANDBOX_PATH "/files/content", .handle = handle_get_content},
    {"PUT", SANDBOX_PATH "/files/content", handle_put_content, .body = BODY_STREAMED},
    {"GET", SANDBOX_PATH "/files/archive", .handle = handle_get_archive},
    {"PUT", SANDBOX_PATH "/files/archive", handle_put_archive, .body = BODY_STREAMED},
    {0},
};
