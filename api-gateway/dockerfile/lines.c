#include "lines.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "words.h"

/* ---- Encodings and line ends ---- */

static bool starts_with(struct bytes file, const char *mark)
{
    return file.size >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

/* Windows PowerShell's `>` writes UTF-16. */
static bool convert_utf16(struct bytes file, struct buffer *out, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        return error_set(err, ERR_INVALID, "it is in UTF-16: save it as UTF-8");
    }
    char *in = (char *)file.data;
    size_t room = 2 * file.size;
    char *end = (char *)buffer_reserve(out, room);
    bool is_converted = iconv(converter, &in, &file.size, &end, &room) != (size_t)-1;
    out->size = (size_t)(end - (char *)out->data);
    iconv_close(converter);
    return is_converted || error_set(err, ERR_INVALID, "its UTF-16 is damaged: save it as UTF-8");
}

/* A lone CR ends a line only in a file that has no LF. */
static char *with_plain_line_ends(const char *text)
{
    bool has_line_feeds = strchr(text, '\n') != NULL;
    char *plain = NEW_ARRAY(char, strlen(text) + 1);
    for (char *end = plain; *text != '\0'; text++) {
        if (*text == '\n') {
            while (end > plain && end[-1] == '\r') {
                *--end = '\0';
            }
        }
        *end++ = (char)(*text == '\r' && !has_line_feeds ? '\n' : *text);
    }
    return plain;
}

/* ---- Lines ---- */

static char *take_line(struct dockerfile_lines *lines)
{
    if (text_is_empty(lines->next)) {
        return NULL;
    }
    lines->number++;
    return strsep(&lines->next, "\n");
}

static char *trimmed(char *text)
{
    char *end = text + strlen(text);
    while (end > text && strchr(BLANKS, end[-1]) != NULL) {
        *--end = '\0';
    }
    return text + strspn(text, BLANKS);
}

/* Blank lines and comments are passed over, also inside a continuation. */
static char *take_filled_line(struct dockerfile_lines *lines)
{
    for (char *line; (line = take_line(lines)) != NULL;) {
        const char *start = trimmed(line);
        if (*start != '\0' && *start != '#') {
            return line;
        }
    }
    return NULL;
}

/* Directives are the comments of the form `# name=value` that come before anything else. */
static bool read_directives(struct dockerfile_lines *lines, struct error *err)
{
    AUTO_FREE char *copy = text_copy(lines->text);
    struct dockerfile_lines top = {.next = copy};
    for (char *line; (line = take_line(&top)) != NULL;) {
        char *value = trimmed(line);
        if (*value++ != '#' || strchr(value, '=') == NULL) {
            break;
        }
        bool is_escape = strcasecmp(trimmed(strsep(&value, "=")), "escape") == 0;
        value = trimmed(value);
        if (is_escape && !text_equal(value, "\\") && !text_equal(value, "`")) {
            return error_set(err, ERR_INVALID, "line %zu: the escape must be \\ or `", top.number);
        }
        if (is_escape) {
            lines->escape = value[0];
        }
    }
    return true;
}

bool lines_open(struct dockerfile_lines *lines, struct bytes file, struct error *err)
{
    if (file.size > DOCKERFILE_SIZE_MAX) {
        return error_set(err, ERR_TOO_LARGE, "it has over %d bytes", DOCKERFILE_SIZE_MAX);
    }
    AUTO_BUFFER text = {0};
    if (!starts_with(file, "\xff\xfe") && !starts_with(file, "\xfe\xff")) {
        buffer_append(&text, file);
    } else if (!convert_utf16(file, &text, err)) {
        return false;
    }
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    while (starts_with(buffer_bytes(&text), byte_order_mark)) {
        buffer_consume(&text, strlen(byte_order_mark));
    }
    if (strlen(buffer_text(&text)) != text.size) {
        return error_set(err, ERR_INVALID, "it holds a NUL byte: save it as UTF-8 text");
    }
    lines->text = with_plain_line_ends(buffer_text(&text));
    lines->next = lines->text;
    lines->escape = '\\';
    return read_directives(lines, err);
}

/* ---- Here-documents ---- */

/* The name in a word such as <<EOF or 3<<-"EOF", or NULL. */
static char *heredoc_name(const char *word)
{
    const char *name = text_after(word + strspn(word, "0123456789"), "<<");
    if (name == NULL || strchr(name, '<') != NULL) {
        return NULL;
    }
    AUTO_BUFFER bare = {0};
    for (name += *name == '-' ? 1 : 0; *name != '\0'; name++) {
        if (strchr("\"'\\", *name) == NULL) {
            buffer_append(&bare, BYTES_OF(name, 1));
        }
    }
    /* $((1 <<2)) is a shift. */
    const char *text = buffer_text(&bare);
    return isalpha((unsigned char)*text) || *text == '_' ? text_copy(text) : NULL;
}

static bool read_content(struct dockerfile_lines *lines, struct heredoc *heredoc, struct error *err)
{
    bool drops_tabs = strstr(heredoc->marker, "<<-") != NULL;
    AUTO_BUFFER content = {0};
    for (const char *line; (line = take_line(lines)) != NULL;) {
        line += drops_tabs ? strspn(line, "\t") : 0;
        const char *after_name = text_after(line, heredoc->name);
        if (after_name != NULL && after_name[strspn(after_name, BLANKS)] == '\0') {
            heredoc->content = text_copy(buffer_text(&content));
            return true;
        }
        buffer_printf(&content, "%s\n", line);
    }
    return error_set(err, ERR_INVALID, "no line `%.64s` ends the here-document", heredoc->name);
}

/* A shell also takes `<< EOF`. */
static char *next_word_or_marker(const char **cursor)
{
    AUTO_FREE char *word = word_next(cursor, '\\');
    if (!text_equal(word, "<<") && !text_equal(word, "<<-")) {
        return TAKE(word);
    }
    AUTO_FREE char *name = word_next(cursor, '\\');
    return text_format("%s%s", word, name == NULL ? "" : name);
}

static bool read_heredocs(struct dockerfile_lines *lines, struct instruction *instruction,
                          struct error *err)
{
    static const char *const takers[] = {"RUN", "COPY", "ADD", NULL};
    const char *cursor = text_is_one_of(instruction->keyword, takers) ? instruction->rest : "";
    while (*cursor != '\0') {
        AUTO_FREE char *word = next_word_or_marker(&cursor);
        AUTO_FREE char *name = heredoc_name(word);
        if (name == NULL) {
            continue;
        }
        if (instruction->heredoc_count == HEREDOCS_MAX) {
            return error_set(err, ERR_INVALID, "it has over %d here-documents", HEREDOCS_MAX);
        }
        struct heredoc *heredoc = &instruction->heredocs[instruction->heredoc_count++];
        heredoc->is_quoted = strpbrk(word, "\"'\\") != NULL;
        heredoc->marker = TAKE(word);
        heredoc->name = TAKE(name);
        if (!read_content(lines, heredoc, err)) {
            return false;
        }
    }
    return true;
}

/* ---- Instructions ---- */

bool lines_next(struct dockerfile_lines *lines, struct instruction *instruction, struct error *err)
{
    const char *line = take_filled_line(lines);
    if (line == NULL) {
        return true;
    }
    instruction->line = lines->number;
    AUTO_BUFFER joined = {0};
    while (line != NULL) {
        size_t length = strlen(line);
        bool goes_on =
            line[length - 1] == lines->escape && (length == 1 || line[length - 2] != lines->escape);
        buffer_append(&joined, BYTES_OF(line, goes_on ? length - 1 : length));
        line = goes_on ? take_filled_line(lines) : NULL;
    }
    AUTO_FREE char *whole = text_copy(buffer_text(&joined));
    char *start = trimmed(whole);
    size_t keyword_length = strcspn(start, BLANKS);
    instruction->keyword = text_of_bytes(BYTES_OF(start, keyword_length));
    for (char *letter = instruction->keyword; *letter != '\0'; letter++) {
        *letter = (char)toupper((unsigned char)*letter);
    }
    instruction->rest = text_copy(trimmed(start + keyword_length));
    return read_heredocs(lines, instruction, err);
}

void lines_close(struct dockerfile_lines *lines)
{
    free(TAKE(lines->text));
}

void instruction_free(struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->heredoc_count; i++) {
        free(instruction->heredocs[i].marker);
        free(instruction->heredocs[i].name);
        free(instruction->heredocs[i].content);
    }
    free(instruction->keyword);
    free(instruction->rest);
}
