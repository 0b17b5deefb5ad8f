#include "capture.h"

#include "common/host/encoding.h"
#include "common/host/settings.h"
#include "web/json.h"

struct capture capture_new(void)
{
    size_t limit = settings.exec_output_kib * KIB;
    return (struct capture){.out.limit = limit, .errors.limit = limit};
}

void capture_add(struct capture *capture, bool is_stderr, struct bytes bytes)
{
    excerpt_add(is_stderr ? &capture->errors : &capture->out, bytes);
}

static void view_dropped(const struct capture *capture, json_t *result)
{
    json_object_set_new(result, "stdout_dropped_bytes", json_of_number(capture->out.dropped));
    json_object_set_new(result, "stderr_dropped_bytes", json_of_number(capture->errors.dropped));
}

void capture_view_base64(struct capture *capture, json_t *result)
{
    json_object_set_new(result, "stdout_base64", json_of_base64(excerpt_join(&capture->out)));
    json_object_set_new(result, "stderr_base64", json_of_base64(excerpt_join(&capture->errors)));
    view_dropped(capture, result);
    if (capture->out.dropped > 0 || capture->errors.dropped > 0) {
        json_object_set_new(result, "output_truncated", json_true());
    }
}

static json_t *view_text(struct excerpt *output)
{
    AUTO_BUFFER text = {0};
    utf8_repair(excerpt_join(output), &text);
    return json_stringn(buffer_text(&text), text.size);
}

void capture_view_text(struct capture *capture, json_t *result)
{
    json_object_set_new(result, "stdout", view_text(&capture->out));
    json_object_set_new(result, "stderr", view_text(&capture->errors));
    view_dropped(capture, result);
}

void capture_free(struct capture *capture)
{
    excerpt_free(&capture->out);
    excerpt_free(&capture->errors);
}
