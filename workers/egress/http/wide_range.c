#include "wide_range.h"

#include <http_parser.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"

char *wide_range_ask(const char *asked, uint64_t margin)
{
    const uint64_t endless = INT64_MAX;
    struct http_range range = http_range_select(asked, endless);
    if (range.status != HTTP_STATUS_PARTIAL_CONTENT) {
        return NULL;
    }
    if (strstr(asked, "=-") != NULL) {
        return text_format("bytes=-%" PRIu64, MIN(range.length + margin, endless));
    }
    uint64_t first = range.offset - MIN(range.offset, margin);
    uint64_t end = range.offset + range.length + margin;
    return end >= endless ? text_format("bytes=%" PRIu64 "-", first)
                          : text_format("bytes=%" PRIu64 "-%" PRIu64, first, end - 1);
}

/* "bytes FIRST-LAST/SIZE" */
static bool read_content_range(const char *header, struct http_range *given, uint64_t *size)
{
    const char *bounds = text_after(header, "bytes ");
    const char *slash = bounds == NULL ? NULL : strchr(bounds, '/');
    if (slash == NULL || !text_to_number(slash + 1, INT64_MAX, size)) {
        return false;
    }
    AUTO_FREE char *as_range = text_format("bytes=%.*s", (int)(slash - bounds), bounds);
    *given = http_range_select(as_range, *size);
    return given->status == HTTP_STATUS_PARTIAL_CONTENT;
}

bool wide_range_narrow(const char *asked, const char *content_range, struct http_range *answer,
                       struct error *err)
{
    struct http_range given;
    uint64_t size = 0;
    if (!read_content_range(content_range, &given, &size)) {
        return error_set(err, ERR_UPSTREAM, "its Content-Range is not bytes FIRST-LAST/SIZE");
    }
    *answer = http_range_select(asked, size);
    if (answer->status != HTTP_STATUS_PARTIAL_CONTENT) {
        return true; /* only the margin exists */
    }
    uint64_t given_end = given.offset + given.length;
    if (answer->offset < given.offset || answer->offset >= given_end) {
        return error_set(err, ERR_UPSTREAM, "it sent another range than was asked for");
    }
    answer->length = MIN(answer->length, given_end - answer->offset);
    snprintf(answer->content_range, sizeof(answer->content_range),
             "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, answer->offset,
             answer->offset + answer->length - 1, size);
    answer->offset -= given.offset;
    return true;
}
