#include "record.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

enum {
    /* New fields need no new format. It rises only when an older release must keep away. */
    RECORD_FORMAT = 1,
    RECORD_SIZE_MAX = 17 * MIB, /* the largest is a network policy */
};

bool record_write(const char *folder, const char *name, const struct message_type *type,
                  const void *message, struct error *err)
{
    AUTO_BUFFER body = {0};
    message_encode(type, message, &body);
    struct stored_record record = {.format = RECORD_FORMAT, .body = buffer_bytes(&body)};
    AUTO_BUFFER content = {0};
    MESSAGE_ENCODE(stored_record, &record, &content);
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return file_replace(path, buffer_bytes(&content), 0600, err);
}

void *record_read(const char *folder, const char *name, const struct message_type *type,
                  struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_BUFFER content = {0};
    if (!file_read(path, RECORD_SIZE_MAX, &content, err)) {
        return NULL;
    }
    AUTO_FREE struct stored_record *record =
        MESSAGE_DECODE(stored_record, buffer_bytes(&content), err);
    if (record != NULL && record->format > RECORD_FORMAT) {
        error_set(err, ERR_UNSUPPORTED, "%s has format %" PRIu64 ", from a later release", path,
                  record->format);
        return NULL;
    }
    void *message = record == NULL ? NULL : message_decode(type, record->body, err);
    if (message == NULL) {
        error_set(err, ERR_PROTOCOL, "%s is damaged: %s", path, err->message);
    }
    return message;
}

bool record_is_absent(const struct error *err)
{
    return err->code == ERR_NO_PATH || err->code == ERR_PROTOCOL;
}
