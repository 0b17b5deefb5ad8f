#include "step_cache.h"

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    /* It is part of each name too. Raise it when the same step would make something else. */
    STEP_FORMAT = 1,
    RECORD_SIZE_MAX = 4 * MIB,
};

static struct digest check_of(const char *name, const struct step_record *record)
{
    struct step_record rest = *record;
    rest.check = name;
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(step_record, &rest, &encoded);
    return digest_sha256(buffer_bytes(&encoded));
}

bool step_cache_store_layer(struct build *build, const struct template_layer *layer, bool forced,
                            struct error *err)
{
    if (layer->size == 0) {
        return true;
    }
    AUTO_FREE char *path = layer_obtain(layer, build->right, &build->holds, err);
    if (path == NULL) {
        return false;
    }
    if (!forced && object_check_size(build->right, layer->object, layer->size, err)) {
        return true;
    }
    return (forced || err->code == ERR_NOT_FOUND) &&
           object_upload(build->right, layer->object, path, layer->size, err);
}

static struct step_record *find(struct build *build, const char *name, struct error *err)
{
    struct gathering stored = {.size_max = RECORD_SIZE_MAX};
    bool is_read = object_read(build->right, name, sink_gather(&stored), err);
    AUTO_FREE struct step_record *record =
        is_read ? MESSAGE_DECODE(step_record, buffer_bytes(&stored.bytes), err) : NULL;
    buffer_free(&stored.bytes);
    if (!is_read && err->code != ERR_TOO_LARGE) {
        return NULL;
    }
    if (record == NULL || !text_equal(record->check, check_of(name, record).hex)) {
        error_set(err, ERR_TEMPLATE_DAMAGED, "its record does not match its digest");
        return NULL;
    }
    return step_cache_store_layer(build, &record->layer, false, err) ? TAKE(record) : NULL;
}

static bool store(struct build *build, const char *name, struct step_record record,
                  struct error *err)
{
    record.format = STEP_FORMAT;
    struct digest check = check_of(name, &record);
    record.check = check.hex;
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(step_record, &record, &encoded);
    /* Forced, since the step may have been done again because the stored layer is damaged. */
    return step_cache_store_layer(build, &record.layer, true, err) &&
           object_write(build->right, name, buffer_bytes(&encoded), err);
}

const struct step_record *step_cache_obtain(struct build *build, struct bytes inputs, bool skips,
                                            make_fn make, const void *context, struct error *err)
{
    AUTO_FREE char *scope = text_format("%d %s", STEP_FORMAT, build->order->tenant);
    AUTO_FREE char *name = text_format("steps/%s", digest_hmac(bytes_of_text(scope), inputs).hex);
    struct step_record *found = skips ? NULL : find(build, name, err);
    if (found != NULL) {
        build_say(build, "cached");
        return build_keep(build, found);
    }
    if (!skips && err->code == ERR_TEMPLATE_DAMAGED) {
        build_say(build, "doing it again, as its cached result is damaged: %s", err->message);
    } else if (!skips && err->code != ERR_NOT_FOUND) {
        return NULL;
    }
    struct step_record made = {0};
    if (!make(build, context, &made, err) || !store(build, name, made, err)) {
        return NULL;
    }
    return build_keep(build, MESSAGE_COPY(step_record, &made));
}
