#include "lanes.h"

#include <inttypes.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

extern const char lane_head_script[];

struct tenant {
    struct queue_tenant order; /* first */
    char name[ID_MAX + 1];
};

struct queue job_queue = {.tenants = TAILQ_HEAD_INITIALIZER(job_queue.tenants)};

static struct map tenants;
static struct map lanes;
static task_fn on_head_read;
static task_fn on_loaded;

struct queue_tenant *lanes_tenant(const char *name)
{
    struct tenant *tenant = map_get(&tenants, name);
    if (tenant == NULL) {
        tenant = NEW(struct tenant);
        text_store(tenant->name, sizeof(tenant->name), name);
        TAILQ_INIT(&tenant->order.lanes);
        TAILQ_INSERT_TAIL(&job_queue.tenants, &tenant->order, link);
        map_put(&tenants, name, tenant);
    }
    return &tenant->order;
}

const char *lanes_tenant_name(const struct queue_tenant *tenant)
{
    return ((const struct tenant *)tenant)->name;
}

struct job_lane lane_for(const char *tenant, const struct job_spec *spec, bool is_retry)
{
    const struct sandbox_spec *sandbox = &spec->sandbox;
    struct sandbox_spec needs = {
        .template_reference = sandbox->template_reference,
        .built_digest = sandbox->built_digest,
        .vcpus = sandbox->vcpus != 0 ? sandbox->vcpus : VCPUS_DEFAULT,
        .memory_mib = sandbox->memory_mib != 0 ? sandbox->memory_mib : MEMORY_MIB_DEFAULT,
        .node_labels = sandbox->node_labels,
        .preferred_vmm = sandbox->preferred_vmm,
    };
    return (struct job_lane){tenant, spec->priority, is_retry, needs};
}

struct digest lane_name(const struct job_lane *record)
{
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(job_lane, record, &encoded);
    return digest_sha256(buffer_bytes(&encoded));
}

struct lane *lane_find(const char *name)
{
    return map_get(&lanes, name);
}

static struct lane *open_lane(const struct job_lane *record)
{
    struct lane *lane = NEW(struct lane);
    lane->name = lane_name(record);
    lane->record = MESSAGE_COPY(job_lane, record);
    lane->order.tenant = lanes_tenant(record->tenant);
    lane->order.priority = record->priority;
    lane->order.is_retry = record->is_retry;
    lane->order.served_turn = job_queue.turn;
    queue_add_lane(&lane->order);
    map_put(&lanes, lane->name.hex, lane);
    return lane;
}

static void close_if_empty(struct lane *lane)
{
    if (lane->order.depth > 0 || lane->is_reading) {
        return;
    }
    AUTO_FREE char *record_key = text_format(KEY_JOB_LANE, lane->name.hex);
    AUTO_FREE char *stream_key = text_format(KEY_JOB_QUEUE, lane->name.hex);
    store_write_words("DEL", record_key, stream_key, NULL);
    store_write_words("SREM", KEY_ALL_JOB_LANES, lane->name.hex, NULL);
    while (lane->window_count > 0) {
        job_release(lane->window[--lane->window_count]);
    }
    queue_remove_lane(&lane->order);
    map_remove(&lanes, lane->name.hex);
    free(lane->record);
    free(lane);
}

void lanes_add(struct job *job, const struct job_record *record)
{
    struct job_lane wanted = lane_for(record->tenant, &record->spec, record->attempts > 0);
    struct lane *lane = lane_find(lane_name(&wanted).hex);
    if (lane == NULL) {
        lane = open_lane(&wanted);
        store_put(job_lane_type(), &wanted, 0, KEY_JOB_LANE, lane->name.hex);
        store_write_words("SADD", KEY_ALL_JOB_LANES, lane->name.hex, NULL);
    }
    /* Epochs rise, so these ids do, and the record can name its entry in the same batch. */
    static uint64_t sequence;
    AUTO_FREE char *entry = text_format("%" PRIu64 "-%" PRIu64, store_epoch(), ++sequence);
    AUTO_FREE char *key = text_format(KEY_JOB_QUEUE, lane->name.hex);
    store_write_words("XADD", key, entry, "job", record->id, NULL);
    lane->order.depth++;
    lane->has_grown = true;

    struct job_record queued = *record;
    queued.state = JOB_QUEUED;
    queued.lane = lane->name.hex;
    queued.entry = entry;
    job_save(job, &queued);
}

void lanes_remove(struct job_record *record)
{
    struct lane *lane = lane_find(record->lane);
    if (lane != NULL) {
        AUTO_FREE char *key = text_format(KEY_JOB_QUEUE, record->lane);
        store_write_words("XDEL", key, record->entry, NULL);
        lane->order.depth--;
        close_if_empty(lane);
    }
    record->lane = "";
    record->entry = "";
}

static void on_head(void *context, const redisReply *reply, const struct error *err)
{
    struct lane *lane = context;
    if (err != NULL) {
        store_fail(err);
    }
    for (size_t i = reply->elements; i-- > 0;) {
        struct error damage;
        AUTO_FREE struct job_record *record =
            redis_decode(job_record_type(), reply->element[i], &damage);
        if (record == NULL) {
            store_fail(&damage);
        }
        lane->window[lane->window_count++] = job_hold(record);
    }
    if (reply->elements == 0 && !lane->has_grown) {
        lane->order.depth = 0; /* whatever is still counted was removed behind our back */
    }
    lane->is_reading = false;
    close_if_empty(lane);
    on_head_read(NULL);
}

static void read_head(void *context)
{
    struct lane *lane = context;
    struct redis_command arguments = {0};
    redis_addf(&arguments, KEY_JOB_QUEUE, lane->name.hex);
    redis_add_number(&arguments, LANE_WINDOW);
    redis_add(&arguments, KEY_JOB);
    redis_eval(store_redis(), lane_head_script, 1, &arguments, on_head, lane);
}

struct job *lane_first(struct lane *lane, task_fn on_read)
{
    for (; lane->window_count > 0; job_release(lane->window[--lane->window_count])) {
        struct job *job = lane->window[lane->window_count - 1];
        if (text_equal(job->record->lane, lane->name.hex)) {
            return job;
        }
    }
    if (!lane->is_reading) {
        lane->is_reading = true;
        lane->has_grown = false;
        on_head_read = on_read;
        store_when_saved(read_head, lane);
    }
    return NULL;
}

/* ---- Taking over ---- */

static void on_depth(void *context, const redisReply *reply, const struct error *err)
{
    struct lane *lane = context;
    if (err != NULL) {
        store_fail(err);
    }
    lane->order.depth = (uint64_t)reply->integer;
}

static void load_lane(const void *record)
{
    if (lane_find(lane_name(record).hex) == NULL) {
        struct lane *lane = open_lane(record);
        struct redis_command command = {0};
        redis_add(&command, "XLEN");
        redis_addf(&command, KEY_JOB_QUEUE, lane->name.hex);
        redis_send(store_redis(), &command, on_depth, lane);
    }
}

static void await_depths(void *context)
{
    store_when_saved(on_loaded, NULL);
}

void lanes_load(task_fn done)
{
    on_loaded = done;
    store_scan(KEY_ALL_JOB_LANES, KEY_JOB_LANE, job_lane_type(), load_lane, await_depths);
}
