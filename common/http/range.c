#include "range.h"

#include <http_parser.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"

static const char UNIT[] = "bytes=";

/* Reads "FIRST-LAST", "FIRST-" or "-COUNT" as inclusive bounds, which may lie past the end. */
static bool read_bounds(const char *text, uint64_t size, uint64_t *first, uint64_t *last)
{
    const char *dash = strchr(text, '-');
    if (dash == NULL) {
        return false;
    }
    *last = UINT64_MAX;
    if (dash == text) {
        uint64_t count = 0;
        bool is_number = text_to_number(dash + 1, UINT64_MAX, &count);
        *first = size - MIN(count, size);
        return is_number;
    }
    AUTO_FREE char *start = text_of_bytes(BYTES_OF(text, (size_t)(dash - text)));
    return text_to_number(start, UINT64_MAX, first) &&
           (dash[1] == '\0' || text_to_number(dash + 1, UINT64_MAX, last)) && *first <= *last;
}

struct http_range http_range_select(const char *header, uint64_t size)
{
    uint64_t first = 0;
    uint64_t last = 0;
    if (header == NULL || strncasecmp(header, UNIT, strlen(UNIT)) != 0 ||
        !read_bounds(header + strlen(UNIT), size, &first, &last)) {
        return (struct http_range){.status = HTTP_STATUS_OK, .length = size};
    }
    if (first >= size) {
        struct http_range none = {.status = HTTP_STATUS_RANGE_NOT_SATISFIABLE};
        snprintf(none.content_range, sizeof(none.content_range), "bytes */%" PRIu64, size);
        return none;
    }
    last = MIN(last, size - 1);
    struct http_range part = {
        .status = HTTP_STATUS_PARTIAL_CONTENT,
        .offset = first,
        .length = last - first + 1,
    };
    snprintf(part.content_range, sizeof(part.content_range),
             "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, first, last, size);
    return part;
}
