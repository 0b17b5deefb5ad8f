#include "capture.h"

#include <sys/param.h>

#include "common/host/encoding.h"
#include "common/host/settings.h"
#include "web/claims.h"
#include "web/json.h"

enum {
    /* Each stream may keep this much without a claim, so that no answer is left with nothing. */
    UNCLAIMED_SIZE = 16 * KIB,
};

struct capture capture_new(struct request *request)
{
    size_t limit = settings.exec_output_kib * KIB;
    return (struct capture){.request = request, .out.limit = limit, .errors.limit = limit};
}

void capture_add(struct capture *capture, bool is_stderr, struct bytes bytes)
{
    struct excerpt *output = is_stderr ? &capture->errors : &capture->out;
    size_t granted = MAX(excerpt_size(output), UNCLAIMED_SIZE);
    size_t wanted = MIN(excerpt_size(output) + bytes.size, output->limit);
    if (wanted > granted && !request_claim_output(capture->request, wanted - granted)) {
        excerpt_narrow(output, granted);
    }
    excerpt_add(output, bytes);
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
