#include "paths.h"

#include <ctype.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"

enum {
    DECODINGS_MAX = 4,
    ESCAPE_SIZE = 3,
    /* Past these a path is doubtful unread, so that a guest cannot make each rule costly. */
    READ_SIZE_MAX = 8192,
    READ_SEGMENTS_MAX = 256,
};

/* Decodes in place, and passes over what is no escape. Returns whether there was one. */
static bool decode_leniently(char *text)
{
    char *out = text;
    const char *in = text;
    while (*in != '\0') {
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            long value = strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            *out++ = (char)(value == 0 ? '\1' : value); /* still a control character */
            in += ESCAPE_SIZE;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return out != in;
}

static bool has_disguise(const char *path)
{
    /* Overlong UTF-8, %u escapes, and the full-width dot and slashes, which some fold to ASCII. */
    static const char *const disguises[] = {
        "\xc0", "\xc1",         "\xe0\x80",     "\xf0\x80",
        "%u00", "\xef\xbc\x8e", "\xef\xbc\x8f", "\xef\xbc\xbc",
    };
    for (size_t i = 0; i < COUNT_OF(disguises); i++) {
        if (strcasestr(path, disguises[i]) != NULL) {
            return true;
        }
    }
    for (; *path != '\0'; path++) {
        if (iscntrl((unsigned char)*path)) {
            return true;
        }
    }
    return false;
}

/* The path as the most forgiving origin reads it, or NULL if it might lead anywhere. */
static char *fold(const char *raw)
{
    if (strlen(raw) > READ_SIZE_MAX) {
        return NULL;
    }
    AUTO_FREE char *path = text_copy(raw);
    for (int round = 0; decode_leniently(path); round++) {
        if (round == DECODINGS_MAX) {
            return NULL;
        }
    }
    if (path[0] != '/' || has_disguise(path)) {
        return NULL;
    }
    AUTO_BUFFER folded = {0};
    char *rest = path;
    for (int count = 0; rest != NULL; count++) {
        if (count > READ_SEGMENTS_MAX) {
            return NULL;
        }
        char *segment = strsep(&rest, "/\\");
        size_t size = strcspn(segment, ";?#");
        if (strspn(segment, ". ") >= size && memmem(segment, size, "..", 2) != NULL) {
            return NULL;
        }
        while (size > 0 && (segment[size - 1] == '.' || segment[size - 1] == ' ')) {
            size--;
        }
        for (size_t i = 0; i < size; i++) {
            segment[i] = (char)tolower((unsigned char)segment[i]);
        }
        if (size > 0) {
            buffer_append_text(&folded, "/");
            buffer_append(&folded, BYTES_OF(segment, size));
        }
    }
    return text_of_bytes(buffer_bytes(&folded));
}

/* Whether every origin reads the segment as exactly one. */
static bool is_one_segment(struct bytes segment)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    if (segment.size > 0 && strspn((const char *)segment.data, plain) == segment.size) {
        return true;
    }
    AUTO_FREE char *path = text_format("/%.*s", (int)segment.size, (const char *)segment.data);
    AUTO_FREE char *folded = fold(path);
    return !text_is_empty(folded) && strchr(folded + 1, '/') == NULL;
}

static bool segments_match(struct bytes pattern, struct bytes segment)
{
    if (pattern.size == 1 && pattern.data[0] == '*') {
        return is_one_segment(segment);
    }
    if (pattern.size == segment.size && memcmp(pattern.data, segment.data, pattern.size) == 0) {
        return true;
    }
    if (memchr(pattern.data, '%', pattern.size) == NULL &&
        memchr(segment.data, '%', segment.size) == NULL) {
        return false;
    }
    AUTO_FREE char *wanted = url_decode(pattern, false);
    AUTO_FREE char *found = url_decode(segment, false);
    return wanted != NULL && found != NULL && text_equal(wanted, found);
}

static bool begins_with_segments(const char *prefix, const char *path)
{
    while (prefix[0] == '/' && prefix[1] != '\0') {
        if (path[0] != '/') {
            return false;
        }
        struct bytes pattern = BYTES_OF(prefix + 1, strcspn(prefix + 1, "/"));
        struct bytes segment = BYTES_OF(path + 1, strcspn(path + 1, "/"));
        if (!segments_match(pattern, segment)) {
            return false;
        }
        prefix += 1 + pattern.size;
        path += 1 + segment.size;
    }
    return true;
}

/* Whether the literal segments of `prefix` come in order, where * stands for any number of them:
 * an origin may see one segment where folding has made several, or none. */
static bool loosely_begins_with(const char *prefix, const char *path)
{
    bool may_skip = false;
    AUTO_FREE char *copy = text_copy(prefix);
    for (char *run = copy; run != NULL; may_skip = true) {
        char *end = strstr(run, "/*");
        if (end != NULL) {
            *end = '\0';
        }
        while (!begins_with_segments(run, path)) {
            if (!may_skip || path[0] == '\0') {
                return false;
            }
            /* Folded segments are alike only if their bytes are. */
            path = strstr(path + 1, run);
            if (path == NULL) {
                return false;
            }
        }
        path += strnlen(path, strlen(run));
        run = end == NULL ? NULL : end + 2;
    }
    return true;
}

static size_t count_slashes(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += *text == '/';
    }
    return count;
}

/* Whether folding has left every segment where it was. */
static bool keeps_its_segments(const char *path, const char *folded)
{
    size_t size = strlen(path);
    size_t count = count_slashes(path) - (path[size - 1] == '/');
    return count == count_slashes(folded) && strpbrk(path, "%\\") == NULL;
}

static void read_once(struct path *path)
{
    if (path->sent == NULL) {
        path->sent = text_of_bytes(BYTES_OF(path->target, strcspn(path->target, "?")));
        path->folded = fold(path->sent);
        path->keeps_its_segments =
            path->folded != NULL && keeps_its_segments(path->sent, path->folded);
    }
}

void path_free(struct path *path)
{
    free(path->sent);
    free(path->folded);
}

bool path_is_surely_under(const char *prefix, struct path *path)
{
    read_once(path);
    return path->folded != NULL && begins_with_segments(prefix, path->sent) &&
           strchr(path->sent, '#') == NULL;
}

bool path_might_be_under(const char *prefix, struct path *path)
{
    read_once(path);
    AUTO_FREE char *folded_prefix = fold(prefix);
    if (path->folded == NULL || folded_prefix == NULL || begins_with_segments(prefix, path->sent)) {
        return true;
    }
    return path->keeps_its_segments ? begins_with_segments(folded_prefix, path->folded)
                                    : loosely_begins_with(folded_prefix, path->folded);
}

bool path_check_prefix(const char *prefix, struct error *err)
{
    AUTO_FREE char *folded = fold(prefix);
    const char *fault = NULL;
    if (strlen(prefix) > EGRESS_PATH_MAX) {
        return error_set(err, ERR_INVALID, "a path may have at most %d bytes", EGRESS_PATH_MAX);
    }
    if (count_slashes(prefix) > READ_SEGMENTS_MAX) {
        return error_set(err, ERR_INVALID, "a path may have at most %d segments",
                         READ_SEGMENTS_MAX);
    }
    if (prefix[0] != '/') {
        fault = "must begin with a slash";
    } else if (strpbrk(prefix, "\\?#;") != NULL || strstr(prefix, "//") != NULL) {
        fault = "may not hold \\, ?, #, ; or //";
    } else if (folded == NULL || strstr(prefix, "/./") != NULL ||
               text_equal(strrchr(prefix, '/'), "/.")) {
        fault = "may not hold a dot segment or a control character";
    }
    for (const char *star = strchr(prefix, '*'); star && !fault; star = strchr(star + 1, '*')) {
        if (star[-1] != '/' || (star[1] != '/' && star[1] != '\0')) {
            fault = "may have * only as a whole segment";
        }
    }
    return fault == NULL || error_set(err, ERR_INVALID, "the path `%.200s` %s", prefix, fault);
}
