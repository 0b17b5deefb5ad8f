#include "sandboxes.h"

#include "cluster.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"

enum {
    IDS_PER_BATCH = 128,
    /* A page ends early at either of these, to bound one request's work. */
    PAGE_SCAN_MAX = 16384,
    PAGE_BYTES_MAX = 8 * MIB,
};

bool sandbox_check_usable(const struct sandbox_record *sandbox, struct error *err)
{
    if (sandbox->state == STATE_RUNNING || sandbox->state == STATE_CREATING ||
        sandbox->state == STATE_RESUMING || sandbox->state == STATE_RESTORING ||
        sandbox->state == STATE_STARTING || sandbox->displaced) {
        return true;
    }
    const char *state = sandbox_state_name(sandbox->state);
    error_set(err, ERR_NOT_RUNNING, "sandbox %s is %s%s%s", sandbox->id, state,
              text_is_empty(sandbox->end_message) ? "" : ": ", sandbox->end_message);
    return error_detail(err, state);
}

bool sandbox_is_asleep(const struct sandbox_record *sandbox)
{
    /* A sandbox pauses itself at its deadline, a moment before its record says so. */
    if (sandbox->state == STATE_RUNNING) {
        return sandbox->spec.deadline.pause && sandbox->expires_at <= clock_unix_ms();
    }
    return sandbox->state == STATE_PAUSING || sandbox->state == STATE_PAUSED ||
           sandbox->state == STATE_SUSPENDING || sandbox->state == STATE_SUSPENDED;
}

static bool value_is_spelled(const json_t *value, const char *spelling)
{
    if (value == NULL) {
        return false;
    }
    if (json_is_string(value)) {
        return text_equal(json_string_value(value), spelling);
    }
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
    return text_equal(text, spelling);
}

static bool metadata_matches(const char *metadata_json, json_t *wanted)
{
    if (json_object_size(wanted) == 0) {
        return true;
    }
    json_auto_t *metadata = json_loads(metadata_json, 0, NULL);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(wanted, key, value) {
        if (!value_is_spelled(json_object_get(metadata, key), json_string_value(value))) {
            return false;
        }
    }
    return true;
}

bool sandbox_matches(const struct sandbox_record *sandbox, const struct sandbox_filter *filter)
{
    uint64_t state = filter->hides_moves && sandbox->displaced ? STATE_RUNNING : sandbox->state;
    bool state_matches =
        filter->states == 0 || (state < 64 && (filter->states & STATE_BIT(state)) != 0);
    bool template_matches = filter->template_name == NULL ||
                            text_equal(filter->template_name, sandbox->template_name) ||
                            text_equal(filter->template_name, sandbox->spec.template_reference);
    return sandbox->state != STATE_DELETED && state_matches && template_matches &&
           (filter->name == NULL || text_equal(filter->name, sandbox->spec.name)) &&
           (filter->with_jobs || text_is_empty(sandbox->spec.job_id)) &&
           sandbox->created_at >= filter->created_since &&
           metadata_matches(sandbox->spec.metadata_json, filter->metadata);
}

/* A page in the making. It reads ids from the tenant's index, then their records, batch by batch,
 * and looks one match past the page so that the last page is known to be the last. */
struct listing {
    struct sandbox_query query;
    char position[ID_MAX + 1]; /* every id up to this one is dealt with */
    char batch_end[ID_MAX + 1];
    size_t scanned;
    size_t found;
    size_t found_bytes;
};

static void end_listing(struct listing *listing, bool has_more, const struct error *err)
{
    listing->query.on_end(listing->query.context, has_more ? listing->position : NULL, err);
    free(listing);
}

static void read_ids(struct listing *listing);

static void on_records(void *context, const redisReply *reply, const struct error *err)
{
    struct listing *listing = context;
    const struct sandbox_query *query = &listing->query;
    if (err != NULL) {
        end_listing(listing, false, err);
        return;
    }
    for (size_t i = 0; i < reply->elements; i++) {
        struct error gone;
        AUTO_FREE struct sandbox_record *sandbox =
            redis_decode(sandbox_record_type(), reply->element[i], &gone);
        if (sandbox == NULL || !text_equal(sandbox->tenant, query->tenant) ||
            !sandbox_matches(sandbox, &query->filter)) {
            continue;
        }
        if (listing->found == query->limit || listing->found_bytes >= PAGE_BYTES_MAX) {
            end_listing(listing, true, NULL);
            return;
        }
        query->on_sandbox(query->context, sandbox);
        listing->found++;
        listing->found_bytes += (size_t)reply->element[i]->len;
        text_store(listing->position, sizeof(listing->position), sandbox->id);
    }
    text_store(listing->position, sizeof(listing->position), listing->batch_end);
    listing->scanned += reply->elements;
    bool has_more = reply->elements == IDS_PER_BATCH;
    if (has_more && listing->scanned < PAGE_SCAN_MAX) {
        read_ids(listing);
    } else {
        end_listing(listing, has_more, NULL);
    }
}

static void on_ids(void *context, const redisReply *reply, const struct error *err)
{
    struct listing *listing = context;
    if (err != NULL || reply->elements == 0) {
        end_listing(listing, false, err);
        return;
    }
    struct redis_command command = {0};
    redis_add(&command, "MGET");
    for (size_t i = 0; i < reply->elements; i++) {
        redis_addf(&command, KEY_SANDBOX, reply->element[i]->str);
    }
    text_store(listing->batch_end, sizeof(listing->batch_end),
               reply->element[reply->elements - 1]->str);
    redis_send(cluster.redis, &command, on_records, listing);
}

static void read_ids(struct listing *listing)
{
    bool ascending = listing->query.oldest_first;
    struct redis_command command = {0};
    redis_add(&command, ascending ? "ZRANGEBYLEX" : "ZREVRANGEBYLEX");
    redis_addf(&command, KEY_TENANT_SANDBOXES, listing->query.tenant);
    if (text_is_empty(listing->position)) {
        redis_add(&command, ascending ? "-" : "+");
    } else {
        redis_addf(&command, "(%s", listing->position);
    }
    redis_add(&command, ascending ? "+" : "-");
    redis_add(&command, "LIMIT");
    redis_add_number(&command, 0);
    redis_add_number(&command, IDS_PER_BATCH);
    redis_send(cluster.redis, &command, on_ids, listing);
}

void sandbox_list(const struct sandbox_query *query)
{
    struct listing *listing = NEW(struct listing);
    listing->query = *query;
    if (query->after_id != NULL) {
        text_store(listing->position, sizeof(listing->position), query->after_id);
    }
    read_ids(listing);
}
