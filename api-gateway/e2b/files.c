/* /files: a file's bytes, in either direction. */
#include <string.h>

#include "admission.h"
#include "common/core/text.h"
#include "e2b.h"
#include "files/download.h"
#include "files/rules.h"
#include "upload.h"

enum {
    METADATA_SIZE_MAX = 4096,
};

static bool read_place(const struct request *request, struct file_place *place, struct error *err)
{
    const char *path = request_query(request, "path");
    const char *user = request_query(request, "username");
    *place =
        (struct file_place){.path = path == NULL ? "" : path, .user = user == NULL ? "" : user};
    return file_check_place(place, "path", err);
}

/* Otherwise a browser would save each signed URL's file as "files". */
static void suggest_name(struct request *request, const char *path)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *name = url_encode(slash == NULL ? path : slash + 1);
    AUTO_FREE char *disposition = text_format("inline; filename*=UTF-8''%s", name);
    http_add_header(request->exchange, "content-disposition", disposition);
}

static void send_file(struct request *request)
{
    struct file_place place;
    struct error err;
    if (read_place(request, &place, &err)) {
        suggest_name(request, place.path);
        download_file(request, &place);
    } else {
        request_fail(request, &err);
    }
}

static void handle_read(struct request *request)
{
    with_signed_access(request, "read", send_file);
}

static bool read_metadata(struct request *request, struct variable_list *metadata,
                          struct error *err)
{
    const struct http_request *http = request->http;
    struct variable *items =
        request_keep(request, NEW_ARRAY(struct variable, http->header_count + 1));
    size_t count = 0;
    size_t size = 0;
    for (size_t i = 0; i < http->header_count; i++) {
        const char *name = text_after(http->headers[i].name, "x-metadata-");
        if (name == NULL) {
            continue;
        }
        if (name[0] == '\0' || strlen(name) > ENV_NAME_MAX) {
            return error_invalid(err, "metadata", "a key of metadata must have 1 to %d bytes",
                                 ENV_NAME_MAX);
        }
        items[count++] = (struct variable){name, http->headers[i].value};
        size += strlen(name) + strlen(http->headers[i].value);
    }
    *metadata = (struct variable_list){.items = items, .count = count};
    return (count <= FILE_METADATA_COUNT_MAX && size <= METADATA_SIZE_MAX) ||
           error_invalid(err, "metadata", "metadata may have %d keys, and %d bytes in all",
                         FILE_METADATA_COUNT_MAX, METADATA_SIZE_MAX);
}

static void receive_files(struct request *request)
{
    struct file_write_request model = {.parents = true, .set_owner = true, .set_metadata = true};
    struct error err;
    if (read_place(request, &model.file, &err) && read_metadata(request, &model.metadata, &err)) {
        envd_upload(request, &model);
    } else {
        request_fail(request, &err);
    }
}

static void handle_write(struct request *request)
{
    with_signed_access(request, "write", receive_files);
}

static void refuse_compose(struct request *request)
{
    request_refuse(request, ERR_UNSUPPORTED, "composing files is not supported by Warren");
}

const struct route envd_file_routes[] = {
    {"GET", "/files", handle_read, ACCESS_OPEN, .body = BODY_STREAMED},
    {"POST", "/files", handle_write, ACCESS_OPEN, .body = BODY_STREAMED},
    {"POST", "/files/compose", refuse_compose, ACCESS_OPEN, .body = BODY_STREAMED},
    {0},
};
