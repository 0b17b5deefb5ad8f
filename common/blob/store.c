#include "store.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "driver.h"

/* The object that holds the store's format and its cluster's id. */
#define MARK_KEY "cluster"
#define MARK_FORMAT "warren-blobs 1 %s\n"

enum {
    MARK_MAX = 256,
};

static const struct blob_driver *driver;
static bool is_claimed;

bool blob_store_open(struct error *err)
{
    if (text_is_empty(settings.blob_store)) {
        return true;
    }
    const char *bucket = text_after(settings.blob_store, "s3://");
    driver = bucket != NULL ? &s3_driver : &folder_driver;
    is_claimed = false;
    return driver->open(bucket != NULL ? bucket : settings.blob_store, err) ||
           error_wrap(err, "--blob-store");
}

bool blob_store_check(struct error *err)
{
    return driver != NULL ||
           error_set(err, ERR_UNSUPPORTED,
                     "this needs a blob store: start each gateway and broker with --blob-store");
}

static struct blob_grant *grant_for(const char *method, const char *key)
{
    AUTO_FREE char *url = driver->url_of(method, key);
    return MESSAGE_COPY(blob_grant, &(struct blob_grant){.url = url});
}

struct blob_grant *blob_grant_read(const char *key)
{
    return grant_for("GET", key);
}

struct blob_grant *blob_grant_write(const char *key)
{
    return grant_for("PUT", key);
}

/* ---- Calls that are answered without I/O ---- */

struct deferral {
    struct task task;
    struct blob_grant *grant;
    reply_fn give;
    done_fn refuse;
    void *context;
};

static void give_grant(void *context)
{
    AUTO_FREE struct deferral *deferral = context;
    deferral->give(deferral->context, deferral->grant, NULL);
    free(deferral->grant);
}

static void refuse_removal(void *context)
{
    AUTO_FREE struct deferral *deferral = context;
    struct error err;
    error_set(&err, ERR_CONFLICT, "the blob store is not known to be this cluster's");
    deferral->refuse(deferral->context, &err);
}

static void defer(task_fn run, struct deferral what)
{
    struct deferral *deferral = NEW(struct deferral);
    *deferral = what;
    task_defer(&deferral->task, run, deferral);
}

void blob_grant_upload(const char *key, uint64_t size, reply_fn done, void *context)
{
    if (driver->grant_parts != NULL && size > BLOB_PART_SIZE) {
        driver->grant_parts(key, size, done, context);
    } else {
        defer(give_grant,
              (struct deferral){.grant = blob_grant_write(key), .give = done, .context = context});
    }
}

void blob_remove_all(const char *prefix, done_fn done, void *context)
{
    if (is_claimed) {
        driver->remove_all(prefix, done, context);
    } else {
        defer(refuse_removal, (struct deferral){.refuse = done, .context = context});
    }
}

void blob_remove(const char *key, done_fn done, void *context)
{
    if (is_claimed) {
        driver->remove(key, done, context);
    } else {
        defer(refuse_removal, (struct deferral){.refuse = done, .context = context});
    }
}

/* ---- Whose it is ---- */

struct claim {
    char *mark;
    done_fn done;
    void *context;
};

static void end_claim(void *context, const struct error *err)
{
    AUTO_FREE struct claim *claim = context;
    is_claimed = err == NULL;
    claim->done(claim->context, err);
    free(claim->mark);
}

static void on_mark(void *context, struct bytes bytes, const struct error *err)
{
    struct claim *claim = context;
    if (err != NULL && err->code == ERR_NOT_FOUND) {
        AUTO_FREE struct blob_grant *grant = blob_grant_write(MARK_KEY);
        blob_put(grant, bytes_of_text(claim->mark), end_claim, claim);
        return;
    }
    AUTO_FREE char *found = text_of_bytes(bytes);
    struct error conflict;
    if (err == NULL && !text_equal(found, claim->mark)) {
        error_set(
            &conflict, ERR_CONFLICT,
            "%s belongs to another cluster, or Redis was emptied, so nothing is removed from "
            "it and no snapshot is stored in it. To take it over, delete its object `" MARK_KEY "`",
            settings.blob_store);
        err = &conflict;
    }
    end_claim(claim, err);
}

void blob_store_claim(const char *cluster_id, done_fn done, void *context)
{
    struct claim *claim = NEW(struct claim);
    *claim = (struct claim){text_format(MARK_FORMAT, cluster_id), done, context};
    AUTO_FREE struct blob_grant *grant = blob_grant_read(MARK_KEY);
    blob_get(grant, 0, MARK_MAX, on_mark, claim);
}

bool blob_store_is_claimed(void)
{
    return is_claimed;
}
