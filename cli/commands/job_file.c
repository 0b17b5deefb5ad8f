#include "job_file.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "common/core/text.h"
#include "common/host/file.h"

#define FILE_MAX (4096 * MIB)

static const char utf8_mark[] = "\xef\xbb\xbf";

static bool begins_with(struct bytes bytes, const char *start, size_t size)
{
    return bytes.size >= size && memcmp(bytes.data, start, size) == 0;
}

/* NULL for UTF-8. JSON begins with ASCII, so its zero bytes tell even where there is no mark. */
static const char *encoding_of(struct bytes raw)
{
    if (raw.size < 4) {
        return NULL;
    }
    if (begins_with(raw, "\0\0", 2)) {
        return "UTF-32BE";
    }
    if (raw.data[2] == 0 && raw.data[3] == 0) {
        return "UTF-32LE";
    }
    if (raw.data[0] == 0 || begins_with(raw, "\xfe\xff", 2)) {
        return "UTF-16BE";
    }
    return raw.data[1] == 0 || begins_with(raw, "\xff\xfe", 2) ? "UTF-16LE" : NULL;
}

static bool convert(const char *encoding, struct bytes raw, struct buffer *text, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return error_system(err, errno, "cannot read %s", encoding);
    }
    size_t room = 2 * raw.size;
    char *in = (char *)raw.data;
    char *out = (char *)buffer_reserve(text, room);
    size_t left = room;
    bool is_whole = iconv(converter, &in, &raw.size, &out, &left) != (size_t)-1;
    iconv_close(converter);
    text->size += room - left;
    size_t line = 1;
    for (size_t i = 0; !is_whole && i < text->size; i++) {
        line += text->data[i] == '\n';
    }
    return is_whole || error_set(err, ERR_INVALID, "line %zu: this is not %s", line, encoding);
}

bool job_file_read(const char *path, struct buffer *text, struct error *err)
{
    if (!file_read(text_equal(path, "-") ? "/dev/stdin" : path, FILE_MAX, text, err)) {
        return false;
    }
    if (begins_with(buffer_bytes(text), "\x1f\x8b", 2)) {
        return error_set(err, ERR_INVALID,
                         "it is compressed: pipe it through zcat into `--file -`");
    }
    const char *encoding = encoding_of(buffer_bytes(text));
    if (encoding == NULL) {
        return true;
    }
    AUTO_BUFFER raw = *text;
    *text = (struct buffer){0};
    return convert(encoding, buffer_bytes(&raw), text, err);
}

/* A line ends in LF, CRLF or CR. Files that were joined have a mark at the start of each. */
static struct bytes take_line(struct job_cursor *cursor)
{
    struct bytes line = {cursor->rest.data, 0};
    while (line.size < cursor->rest.size && line.data[line.size] != '\n' &&
           line.data[line.size] != '\r') {
        line.size++;
    }
    cursor->rest = bytes_after(cursor->rest, line.size);
    if (cursor->rest.size > 0) {
        cursor->rest = bytes_after(cursor->rest, begins_with(cursor->rest, "\r\n", 2) ? 2 : 1);
    }
    cursor->line++;
    while (begins_with(line, utf8_mark, strlen(utf8_mark))) {
        line = bytes_after(line, strlen(utf8_mark));
    }
    while (begins_with(line, " ", 1) || begins_with(line, "\t", 1)) {
        line = bytes_after(line, 1);
    }
    return line;
}

bool job_file_next(struct job_cursor *cursor, json_t **job, struct error *err)
{
    *job = NULL;
    struct bytes line = NO_BYTES;
    while (line.size == 0 && cursor->rest.size > 0) {
        line = take_line(cursor);
    }
    if (line.size == 0) {
        return true;
    }
    if (line.data[0] != '{') {
        return error_set(err, ERR_INVALID, "line %zu: each line must be one JSON object",
                         cursor->line);
    }
    json_error_t problem;
    *job = json_loadb((const char *)line.data, line.size, JSON_REJECT_DUPLICATES, &problem);
    if (*job == NULL && json_error_code(&problem) == json_error_invalid_utf8) {
        return error_set(err, ERR_INVALID, "line %zu: this is not UTF-8; save the file as that",
                         cursor->line);
    }
    return *job != NULL || error_set(err, ERR_INVALID, "line %zu: %s", cursor->line, problem.text);
}
