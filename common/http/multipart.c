/* A part's data runs up to the delimiter, which is CRLF, two dashes and the boundary. When the
 * input ends in what may be the start of one, only its length is remembered: should the rest not
 * follow, those bytes are given out from our own copy of the delimiter. A boundary holds no CR, so
 * no second match can begin inside a failed one. */
#include "multipart.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "headers.h"

enum {
    BOUNDARY_LENGTH_MAX = 200, /* RFC 2046 says 70, and some clients use more */
    PART_HEAD_SIZE_MAX = 32 * KIB,
    CRLF_LENGTH = 2,
};

enum state {
    IN_PREAMBLE,
    AFTER_DELIMITER,
    IN_HEADERS,
    IN_DATA,
    IN_EPILOGUE,
    FAILED,
};

struct multipart {
    enum state state;
    char *delimiter;
    size_t matched; /* how much of the delimiter the input so far ends in */
    struct buffer line;
    size_t head_size;
    struct multipart_part part;
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* Whether the value, up to its parameters, is `type`. */
static bool has_type(const char *value, const char *type)
{
    struct bytes given = header_trim(BYTES_OF(value, strcspn(value, ";")));
    return given.size == strlen(type) &&
           strncasecmp((const char *)given.data, type, given.size) == 0;
}

/* Appends what the text at the front stands for, and returns how much of the text that was.
 * Browsers write three characters as percent escapes and leave backslashes alone, while other
 * clients put a backslash before a quote or another backslash. */
static size_t unescape(const char *text, struct buffer *out)
{
    static const char *const escapes[][2] = {
        {"%22", "\""}, {"%0A", "\n"}, {"%0D", "\r"}, {"\\\"", "\""}, {"\\\\", "\\"},
    };
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (text_after(text, escapes[i][0]) != NULL) {
            buffer_append_text(out, escapes[i][1]);
            return strlen(escapes[i][0]);
        }
    }
    buffer_append(out, BYTES_OF(text, 1));
    return 1;
}

/* Returns what follows the value, or NULL if its quotes are not closed. */
static const char *read_value(const char *text, struct buffer *value)
{
    if (*text != '"') {
        size_t size = strcspn(text, ";");
        buffer_append(value, header_trim(BYTES_OF(text, size)));
        return text + size;
    }
    for (text++; *text != '"'; text += unescape(text, value)) {
        if (*text == '\0') {
            return NULL;
        }
    }
    return text + 1;
}

/* Finds `name` in `type; name=value; other="value"`, and leaves `found` NULL if it is absent.
 * Returns whether the parameters up to there are well formed. */
static bool find_parameter(const char *text, const char *name, char **found)
{
    text += strcspn(text, ";");
    while (*text == ';' && *skip_blanks(text + 1) != '\0') {
        const char *key = skip_blanks(text + 1);
        size_t key_size = strcspn(key, "=;");
        AUTO_BUFFER value = {0};
        text = key[key_size] == '=' ? read_value(key + key_size + 1, &value) : NULL;
        if (text == NULL) {
            return false;
        }
        text = skip_blanks(text);
        if (*text != ';' && *text != '\0') {
            return false;
        }
        if (key_size == strlen(name) && strncasecmp(key, name, key_size) == 0) {
            *found = text_copy(buffer_text(&value));
            break;
        }
    }
    return true;
}

struct multipart *multipart_new(const char *content_type, struct error *err)
{
    if (content_type == NULL || !has_type(content_type, "multipart/form-data")) {
        error_set(err, ERR_BAD_MEDIA_TYPE, "Content-Type is not multipart/form-data");
        return NULL;
    }
    AUTO_FREE char *boundary = NULL;
    if (!find_parameter(content_type, "boundary", &boundary) || boundary == NULL ||
        boundary[0] == '\0' || strlen(boundary) > BOUNDARY_LENGTH_MAX ||
        !header_is_value(bytes_of_text(boundary))) {
        error_set(err, ERR_INVALID, "Content-Type needs a boundary of 1 to %d characters",
                  BOUNDARY_LENGTH_MAX);
        return NULL;
    }
    struct multipart *form = NEW(struct multipart);
    form->delimiter = text_format("\r\n--%s", boundary);
    form->matched = CRLF_LENGTH; /* the first delimiter may open the body */
    return form;
}

/* How much of `input` comes before a delimiter, or before what may be the start of one. */
static size_t count_data(struct bytes input, struct bytes delimiter)
{
    const uint8_t *found = memmem(input.data, input.size, delimiter.data, delimiter.size);
    if (found == NULL) {
        struct bytes tail = bytes_after(input, input.size - MIN(input.size, delimiter.size));
        found = memrchr(tail.data, '\r', tail.size);
    }
    return found == NULL ? input.size : (size_t)(found - input.data);
}

/* Gives data, which may be none, or returns true once a whole delimiter has passed. */
static bool scan(struct multipart *form, struct bytes *input, struct bytes *data)
{
    struct bytes delimiter = bytes_of_text(form->delimiter);
    *data = BYTES_OF(input->data, form->matched == 0 ? count_data(*input, delimiter) : 0);
    if (data->size > 0) {
        *input = bytes_after(*input, data->size);
        return false;
    }
    while (input->size > 0 && form->matched < delimiter.size) {
        if (input->data[0] != delimiter.data[form->matched]) {
            *data = BYTES_OF(delimiter.data, form->matched);
            form->matched = 0;
            return false;
        }
        form->matched++;
        *input = bytes_after(*input, 1);
    }
    if (form->matched < delimiter.size) {
        return false;
    }
    form->matched = 0;
    return true;
}

static void forget_part(struct multipart *form)
{
    free(TAKE(form->part.name));
    free(TAKE(form->part.filename));
    free(TAKE(form->part.content_type));
}

static bool on_header(struct multipart_part *part, char *line, struct error *err)
{
    const char *name = strsep(&line, ":");
    if (line == NULL || !header_is_token(bytes_of_text(name))) {
        return error_set(err, ERR_INVALID, "a part's header is malformed");
    }
    if (strcasecmp(name, "content-type") == 0 && part->content_type == NULL) {
        part->content_type = text_of_bytes(header_trim(bytes_of_text(line)));
    }
    if (strcasecmp(name, "content-disposition") != 0) {
        return true;
    }
    if (part->name != NULL || !has_type(line, "form-data") ||
        !find_parameter(line, "name", &part->name) || part->name == NULL ||
        !find_parameter(line, "filename", &part->filename)) {
        return error_set(err, ERR_INVALID, "a part's Content-Disposition is malformed");
    }
    return true;
}

static bool on_line(struct multipart *form, struct bytes line, struct error *err)
{
    if (line.size < CRLF_LENGTH || line.data[line.size - CRLF_LENGTH] != '\r' ||
        memchr(line.data, '\0', line.size) != NULL) {
        return error_set(err, ERR_INVALID, "a part's header holds a NUL, or does not end in CRLF");
    }
    AUTO_FREE char *text = text_of_bytes(BYTES_OF(line.data, line.size - CRLF_LENGTH));
    if (form->state == AFTER_DELIMITER) {
        form->state = IN_HEADERS;
        forget_part(form);
        return *skip_blanks(text) == '\0' ||
               error_set(err, ERR_INVALID, "a part holds the form's boundary");
    }
    if (text[0] != '\0') {
        return on_header(&form->part, text, err);
    }
    form->state = IN_DATA;
    form->head_size = 0;
    return form->part.name != NULL ||
           error_set(err, ERR_INVALID, "a part has no Content-Disposition");
}

static bool read_line(struct multipart *form, struct bytes *input, struct error *err)
{
    const uint8_t *end = memchr(input->data, '\n', input->size);
    size_t size = end == NULL ? input->size : (size_t)(end - input->data) + 1;
    buffer_append(&form->line, BYTES_OF(input->data, MIN(size, PART_HEAD_SIZE_MAX)));
    *input = bytes_after(*input, size);
    if (form->state == AFTER_DELIMITER && text_after(buffer_text(&form->line), "--") != NULL) {
        form->state = IN_EPILOGUE;
        return true;
    }
    form->head_size += size;
    if (form->head_size > PART_HEAD_SIZE_MAX) {
        return error_set(err, ERR_TOO_LARGE, "a part's headers are over %d bytes",
                         PART_HEAD_SIZE_MAX);
    }
    if (end == NULL) {
        return true;
    }
    bool is_valid = on_line(form, buffer_bytes(&form->line), err);
    buffer_consume(&form->line, form->line.size);
    return is_valid;
}

/* Takes some input. NEED_MORE means only that there is nothing to report yet. */
static enum multipart_event step(struct multipart *form, struct bytes *input, struct bytes *data,
                                 struct error *err)
{
    switch (form->state) {
    case IN_PREAMBLE:
        form->state = scan(form, input, data) ? AFTER_DELIMITER : IN_PREAMBLE;
        return MULTIPART_NEED_MORE;
    case AFTER_DELIMITER:
    case IN_HEADERS:
        if (!read_line(form, input, err)) {
            form->state = FAILED;
            return MULTIPART_FAILED;
        }
        return form->state == IN_DATA ? MULTIPART_PART : MULTIPART_NEED_MORE;
    case IN_DATA:
        if (scan(form, input, data)) {
            form->state = AFTER_DELIMITER;
            return MULTIPART_PART_END;
        }
        return data->size > 0 ? MULTIPART_DATA : MULTIPART_NEED_MORE;
    case IN_EPILOGUE:
        *input = bytes_after(*input, input->size);
        return MULTIPART_NEED_MORE;
    case FAILED:
        break;
    }
    error_set(err, ERR_INVALID, "an earlier part was malformed");
    return MULTIPART_FAILED;
}

enum multipart_event multipart_next(struct multipart *form, struct bytes *input, struct bytes *data,
                                    struct error *err)
{
    enum multipart_event event = MULTIPART_NEED_MORE;
    while (event == MULTIPART_NEED_MORE && input->size > 0) {
        event = step(form, input, data, err);
    }
    return event;
}

const struct multipart_part *multipart_part(const struct multipart *form)
{
    return &form->part;
}

bool multipart_finish(const struct multipart *form, struct error *err)
{
    return form->state == IN_EPILOGUE ||
           error_set(err, ERR_INVALID, "the form ends before its closing boundary");
}

void multipart_free(struct multipart *form)
{
    if (form != NULL) {
        forget_part(form);
        buffer_free(&form->line);
        free(form->delimiter);
        free(form);
    }
}
