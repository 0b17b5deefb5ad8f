#include "job_archive.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    RECORD_MAX = 1 * MIB,
};

static void add_record(struct bytes body, struct buffer *out)
{
    uint32_t length = htonl((uint32_t)body.size);
    buffer_append(out, BYTES_OF(&length, sizeof(length)));
    buffer_append(out, body);
}

void job_archive_add_output(const struct job_output *output, struct buffer *out)
{
    AUTO_BUFFER body = {0};
    MESSAGE_ENCODE(job_output, output, &body);
    add_record(buffer_bytes(&body), out);
}

void job_archive_end_output(struct buffer *out)
{
    add_record(NO_BYTES, out);
}

static bool measure(const struct buffer *records, uint32_t *length, struct error *err)
{
    if (records->size >= sizeof(*length)) {
        memcpy(length, records->data, sizeof(*length));
        *length = ntohl(*length);
    }
    if (*length > RECORD_MAX) {
        return error_set(err, ERR_PROTOCOL, "the job's stored output is damaged");
    }
    if (records->size < sizeof(*length) + *length) {
        return error_set(err, ERR_NOT_READY, "the job's stored output is cut short");
    }
    return *length > 0 || error_set(err, ERR_NOT_FOUND, "the job has no more output");
}

struct job_output *job_archive_take_output(struct buffer *records, struct error *err)
{
    uint32_t length = 0;
    if (!measure(records, &length, err)) {
        return NULL;
    }
    struct job_output *output =
        MESSAGE_DECODE(job_output, BYTES_OF(records->data + sizeof(length), length), err);
    if (output != NULL) {
        buffer_consume(records, sizeof(length) + length);
    }
    return output;
}
