#include "capture.h"

#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

void capture_append(struct capture *capture, struct bytes bytes)
{
    size_t for_head = MIN(bytes.size, CAPTURE_HALF_MAX - capture->head.size);
    buffer_append(&capture->head, BYTES_OF(bytes.data, for_head));
    buffer_append(&capture->tail, bytes_after(bytes, for_head));
    if (capture->tail.size > CAPTURE_HALF_MAX) {
        size_t excess = capture->tail.size - CAPTURE_HALF_MAX;
        buffer_consume(&capture->tail, excess);
        capture->dropped += excess;
    }
}

static json_t *string_of(struct bytes bytes, void (*encode)(struct bytes, struct buffer *))
{
    AUTO_BUFFER text = {0};
    encode(bytes, &text);
    return json_stringn(buffer_text(&text), text.size);
}

void capture_finish(struct capture *capture, const char *name, json_t *object)
{
    AUTO_BUFFER kept = capture->head;
    buffer_append(&kept, buffer_bytes(&capture->tail));
    AUTO_FREE char *base64_name = text_format("%s_base64", name);
    AUTO_FREE char *dropped_name = text_format("%s_dropped_bytes", name);
    json_object_set_new(object, name, string_of(buffer_bytes(&kept), utf8_repair));
    json_object_set_new(object, base64_name, string_of(buffer_bytes(&kept), base64_encode));
    json_object_set_new(object, dropped_name, json_integer((json_int_t)capture->dropped));
    buffer_free(&capture->tail);
    *capture = (struct capture){0};
}
