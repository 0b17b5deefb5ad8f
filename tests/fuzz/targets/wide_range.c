/* A guest's Range on a line, and an origin's Content-Range. The range that is asked of the origin
 * holds the guest's, and the guest gets nothing that it did not ask for. */
#include <http_parser.h>

#include "fuzz.h"
#include "http/wide_range.h"

enum {
    MARGIN = 100,
};

void fuzz_one(struct bytes input)
{
    AUTO_FREE char *asked = take_line(&input);
    AUTO_FREE char *content_range = take_line(&input);
    AUTO_FREE char *wider = wide_range_ask(asked, MARGIN);
    struct http_range answer;
    struct error err;
    if (wider == NULL || !wide_range_narrow(asked, content_range, &answer, &err) ||
        answer.status != HTTP_STATUS_PARTIAL_CONTENT) {
        return;
    }
    uint64_t size = strtoull(strchr(content_range, '/') + 1, NULL, 10);
    struct http_range wanted = http_range_select(asked, size);
    assert(answer.length > 0 && answer.length <= wanted.length && answer.offset <= wanted.offset);
    struct http_range fetched = http_range_select(wider, size);
    assert(fetched.offset == wanted.offset - MIN(wanted.offset, MARGIN));
    assert(fetched.offset + fetched.length == MIN(size, wanted.offset + wanted.length + MARGIN));
}
