#include "capture.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

static json_t *string_of(struct bytes bytes, void (*encode)(struct bytes, struct buffer *))
{
    AUTO_BUFFER text = {0};
    encode(bytes, &text);
    return json_stringn(buffer_text(&text), text.size);
}

void capture_finish(struct excerpt *output, const char *name, json_t *object)
{
    struct bytes kept = excerpt_join(output);
    AUTO_FREE char *base64_name = text_format("%s_base64", name);
    AUTO_FREE char *dropped_name = text_format("%s_dropped_bytes", name);
    json_object_set_new(object, name, string_of(kept, utf8_repair));
    json_object_set_new(object, base64_name, string_of(kept, base64_encode));
    json_object_set_new(object, dropped_name, json_integer((json_int_t)output->dropped));
    excerpt_free(output);
}
