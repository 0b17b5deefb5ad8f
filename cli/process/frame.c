#include "frame.h"

#include <string.h>

#include "api/answer.h"
#include "common/host/encoding.h"

static const char data_start[] = "\"data_base64\":\"";

/* jansson reads a long string several times more slowly than it can be decoded, so the usual
 * spelling is cut out first. It cannot occur inside a string, where its quotes would be escaped. */
static json_t *parse_around_data(struct bytes json, struct buffer *data)
{
    const uint8_t *key =
        json.size == 0 ? NULL : memmem(json.data, json.size, data_start, strlen(data_start));
    if (key == NULL) {
        return NULL;
    }
    struct bytes before = BYTES_OF(json.data, (size_t)(key - json.data) + strlen(data_start));
    struct bytes rest = bytes_after(json, before.size);
    const uint8_t *quote = memchr(rest.data, '"', rest.size);
    if (quote == NULL) {
        return NULL;
    }
    struct bytes encoded = BYTES_OF(rest.data, (size_t)(quote - rest.data));
    AUTO_BUFFER remainder = {0};
    buffer_append(&remainder, before);
    buffer_append(&remainder, bytes_after(rest, encoded.size));
    json_auto_t *fields = answer_parse(buffer_bytes(&remainder));
    return fields != NULL && base64_decode(encoded, data) ? json_incref(fields) : NULL;
}

json_t *frame_parse(struct bytes json, struct buffer *data, struct error *err)
{
    json_t *fields = parse_around_data(json, data);
    if (fields != NULL) {
        return fields;
    }
    fields = answer_parse(json);
    if (fields == NULL || !base64_decode(bytes_of_text(answer_text(fields, "data_base64")), data)) {
        json_decref(fields);
        error_set(err, ERR_PROTOCOL, "the server sent a malformed event");
        return NULL;
    }
    return fields;
}
