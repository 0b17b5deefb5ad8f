/* A cursor is "pc1_", a position in hex, a dot, and a checksum that ties it to the list's path. It
 * grants nothing, so it needs no secret: the checksum only catches a cursor that was mixed up. */
#include "pages.h"

#include <openssl/crypto.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/encoding.h"
#include "web/json.h"

enum {
    LIMIT_DEFAULT = 100,
    LIMIT_MAX = 1000,
    CHECKSUM_DIGITS = 16,
};

static const char cursor_prefix[] = "pc1_";

static char *cursor_of(const struct request *request, const char *position)
{
    AUTO_BUFFER hex = {0};
    hex_encode(bytes_of_text(position), &hex);
    struct digest checksum = digest_hmac(bytes_of_text(request->http->path), buffer_bytes(&hex));
    return text_format("%s%s.%.*s", cursor_prefix, buffer_text(&hex), CHECKSUM_DIGITS,
                       checksum.hex);
}

static bool read_cursor(struct page *page, const char *cursor)
{
    const char *rest = text_after(cursor, cursor_prefix);
    if (rest == NULL) {
        return false;
    }
    AUTO_FREE char *hex = text_of_bytes(BYTES_OF(rest, strcspn(rest, ".")));
    char *position = request_keep(page->request, NEW_ARRAY(char, LABEL_MAX + 1));
    if (OPENSSL_hexstr2buf_ex((unsigned char *)position, LABEL_MAX, NULL, hex, '\0') != 1) {
        return false;
    }
    AUTO_FREE char *expected = cursor_of(page->request, position);
    page->after = position;
    return text_equal(cursor, expected);
}

struct page *page_open(struct request *request, struct error *err)
{
    uint64_t limit = 0;
    if (!request_query_number(request, "limit", UINT16_MAX, &limit, err)) {
        return NULL;
    }
    struct page *page = REQUEST_NEW(request, struct page);
    page->request = request;
    page->limit = limit == 0 ? LIMIT_DEFAULT : MIN(limit, LIMIT_MAX);
    page->items = request_keep_json(request, json_array());
    const char *cursor = request_query(request, "cursor");
    if (!text_is_empty(cursor) && !read_cursor(page, cursor)) {
        error_invalid(err, "cursor", "cursor must be a next_cursor of this list");
        return NULL;
    }
    return page;
}

void page_add(struct page *page, json_t *item)
{
    json_array_append_new(page->items, item);
}

void page_send(struct page *page, const char *last)
{
    AUTO_FREE char *cursor = last == NULL ? NULL : cursor_of(page->request, last);
    request_reply(page->request, 200,
                  json_pack("{s:O, s:s?}", "data", page->items, "next_cursor", cursor));
}

void page_send_whole(struct request *request, json_t *items)
{
    request_reply(request, 200, json_pack("{s:o, s:n}", "data", items, "next_cursor"));
}
