#include "membership.h"

#include <sys/param.h>

#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/folders.h"
#include "store/record.h"

enum {
    /* The generation rises with every start, and a start should not wait for a second write. */
    SAVE_DELAY_MS = 200,
    RETRY_MS = 10000,
};

static const char record_name[] = "membership";

static struct {
    struct membership_record record;
    char cluster_id[ID_MAX + 1];
    struct timer *timer;
    bool dirty;
    bool saving; /* or about to */
} membership;

static bool write_record(void *context, struct error *err)
{
    return record_write(folders.state, record_name, membership_record_type(), context, err);
}

static void save_after(uint64_t delay_ms)
{
    membership.dirty = true;
    if (!membership.saving) {
        membership.saving = true;
        timer_start(membership.timer, delay_ms);
    }
}

static void on_saved(void *context, const struct error *err)
{
    free(context);
    membership.saving = false;
    if (err != NULL) {
        log_error("%s", err->message);
        save_after(RETRY_MS);
    } else if (membership.dirty) {
        save_after(SAVE_DELAY_MS);
    }
}

static void save(void *context)
{
    membership.dirty = false;
    work_run(write_record, on_saved, MESSAGE_COPY(membership_record, &membership.record));
}

bool membership_load(struct error *err)
{
    membership.timer = timer_new(save, NULL);
    AUTO_FREE struct membership_record *stored =
        record_read(folders.state, record_name, membership_record_type(), err);
    if (stored != NULL) {
        membership.record = *stored;
        text_store(membership.cluster_id, sizeof(membership.cluster_id), stored->cluster_id);
    }
    membership.record.cluster_id = membership.cluster_id;
    return stored != NULL || record_is_absent(err);
}

const struct membership_record *membership_get(void)
{
    return &membership.record;
}

void membership_join(const char *cluster_id)
{
    if (!text_equal(membership.cluster_id, cluster_id)) {
        text_store(membership.cluster_id, sizeof(membership.cluster_id), cluster_id);
        save_after(0);
    }
}

void membership_advance(uint64_t generation, uint64_t epoch)
{
    struct membership_record *record = &membership.record;
    if (generation > record->generation || epoch > record->epoch) {
        save_after(epoch > record->epoch ? 0 : SAVE_DELAY_MS);
        record->generation = MAX(record->generation, generation);
        record->epoch = MAX(record->epoch, epoch);
    }
}
