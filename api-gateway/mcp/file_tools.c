/* The tools that read, write and list files. */
#include <inttypes.h>
#include <string.h>

#include "clip.h"
#include "common/core/text.h"
#include "tools.h"
#include "web/fields.h"
#include "web/json.h"

enum {
    IMAGE_MAX = 3 * MIB,
    DEPTH_MAX = 16,
};

static const char *image_type(struct bytes content)
{
    static const struct {
        const char *magic;
        const char *media_type;
    } kinds[] = {
        {"\x89PNG\r\n\x1a\n", "image/png"},
        {"\xff\xd8\xff", "image/jpeg"},
        {"GIF87a", "image/gif"},
        {"GIF89a", "image/gif"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t size = strlen(kinds[i].magic);
        if (content.size >= size && memcmp(content.data, kinds[i].magic, size) == 0) {
            return kinds[i].media_type;
        }
    }
    return NULL;
}

/* Asks for one byte more than `length`, to learn whether the file goes on. */
static void read_span(struct tool_call *call, size_t length, tool_fn next)
{
    json_t *body =
        json_pack("{s:O, s:O*, s:o}", "path", field_get(call->arguments, "path"), "offset",
                  field_get(call->arguments, "offset"), "length", json_of_number(length + 1));
    call_api(call, "POST", "/files:read", body, next);
}

static void tell_image(struct tool_call *call)
{
    struct bytes content = buffer_bytes(&call->answer_bytes);
    const char *media_type = image_type(content);
    if (media_type != NULL && content.size <= IMAGE_MAX) {
        buffer_printf(&call->text, "[An image of %zu bytes.]\n", content.size);
        call_add_image(call, media_type, json_of_base64(content));
    } else {
        buffer_printf(&call->text, "The image is larger than %d bytes: shrink it first.",
                      IMAGE_MAX);
        call->is_error = true;
    }
    call_finish(call);
}

static void tell_text(struct tool_call *call, struct bytes content, uint64_t offset)
{
    if (content.size == 0) {
        buffer_append_text(&call->text, offset == 0 ? "[The file is empty.]" : "[End of file.]");
    } else if (memchr(content.data, '\0', content.size) != NULL) {
        buffer_append_text(&call->text,
                           "This is not text. Look at it with run_command or run_code.");
        call->is_error = true;
    } else if (content.size <= CLIP_MAX) {
        buffer_append(&call->text, content);
    } else {
        struct bytes part = clip_to_whole_characters(BYTES_OF(content.data, CLIP_MAX));
        buffer_append(&call->text, part);
        buffer_printf(&call->text, "\n[... The file goes on: read again with offset %" PRIu64 ".]",
                      offset + part.size);
    }
    call_finish(call);
}

static void take_content(struct tool_call *call)
{
    struct bytes content = buffer_bytes(&call->answer_bytes);
    uint64_t offset = answer_number(call->arguments, "offset");
    if (offset == 0 && image_type(content) != NULL) {
        read_span(call, IMAGE_MAX, tell_image);
    } else {
        tell_text(call, content, offset);
    }
}

void tool_read_file(struct tool_call *call)
{
    read_span(call, CLIP_MAX, take_content);
}

static void tell_written(struct tool_call *call)
{
    buffer_printf(&call->text, "Wrote %" PRIu64 " bytes.\n",
                  answer_number(call->answer, "bytes_written"));
    call_finish(call);
}

void tool_write_file(struct tool_call *call)
{
    json_t *content = field_get(call->arguments, "content");
    bool is_base64 = false;
    struct error err;
    if (!field_bool(call->arguments, "base64", &is_base64, &err)) {
        call_fail(call, &err);
        return;
    }
    if (!json_is_string(content)) {
        error_invalid(&err, "content", "content must be a string");
        call_fail(call, &err);
        return;
    }
    struct bytes text = BYTES_OF(json_string_value(content), json_string_length(content));
    json_t *body = json_pack("{s:O, s:o, s:b, s:O*}", "path", field_get(call->arguments, "path"),
                             "data_base64", is_base64 ? json_incref(content) : json_of_base64(text),
                             "parents", true, "append", field_get(call->arguments, "append"));
    call_api(call, "POST", "/files:write", body, tell_written);
}

static void describe_entry(const json_t *entry, struct buffer *lines)
{
    const char *type = answer_text(entry, "file_type");
    buffer_append_text(lines, answer_text(entry, "path"));
    if (text_equal(type, "directory")) {
        buffer_append_text(lines, "/\n");
    } else if (text_equal(type, "symlink")) {
        buffer_printf(lines, " -> %s\n", answer_text(entry, "symlink_target"));
    } else {
        buffer_printf(lines, "  %" PRIu64 " bytes\n", answer_number(entry, "size_bytes"));
    }
}

static void tell_entries(struct tool_call *call)
{
    AUTO_BUFFER lines = {0};
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach(field_get(call->answer, "entries"), index, entry) {
        describe_entry(entry, &lines);
    }
    clip_append(&call->text, lines.size > 0 ? buffer_bytes(&lines) : bytes_of_text("[Empty.]"), 0,
                CLIP_MAX);
    call_finish(call);
}

void tool_list_files(struct tool_call *call)
{
    const char *path = "~/";
    uint64_t depth = 1;
    struct error err;
    if (!field_text(call->arguments, "path", &path, &err) ||
        !field_number(call->arguments, "depth", 1, DEPTH_MAX, &depth, &err)) {
        call_fail(call, &err);
        return;
    }
    json_t *body = json_pack("{s:s, s:o}", "path", path, "depth", json_of_number(depth));
    call_api(call, "POST", "/files:list", body, tell_entries);
}
