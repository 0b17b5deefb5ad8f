/* STAT_FILE and LIST_FILES. */
#include <inttypes.h>

#include "common/core/memory.h"
#include "entry.h"
#include "files.h"
#include "walk.h"

static bool stat_step(struct job *job, struct error *err)
{
    return entry_reply(job, job->path, err);
}

void files_stat(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {.request_type = file_place_type, .step = stat_step};
    job_start(&kind, stream, request, request);
}

struct listing {
    struct walk *walk;
    struct owner_names names;
    uint64_t count;
};

static bool add_entry(struct job *job, const char *path, struct error *err)
{
    const struct file_list_request *request = job->request;
    struct listing *listing = job->state;
    AUTO_FREE struct file_entry *entry = entry_describe(path, &listing->names, err);
    if (entry == NULL) {
        /* It has gone, or is a FUSE mount that is broken or shuts out root. The rest still counts.
         */
        walk_skip(listing->walk);
        return true;
    }
    if (++listing->count > request->limit && request->limit != 0) {
        return error_set(err, ERR_TOO_LARGE,
                         "the listing has more than %" PRIu64 " entries: use a smaller depth",
                         request->limit);
    }
    outbox_add(&job->parts, PART_ENTRY, file_entry_type(), entry);
    return true;
}

static bool list_step(struct job *job, struct error *err)
{
    const struct file_list_request *request = job->request;
    struct listing *listing = job->state;
    if (job->is_first_step) {
        listing->walk = walk_open(job->path, request->depth, request->globs, err);
        if (listing->walk == NULL) {
            return false;
        }
    }
    while (!job->finished && outbox_size(&job->parts) < STREAM_CHUNK) {
        struct walk_item item;
        if (!walk_next(listing->walk, &item, err)) {
            return false;
        }
        job->finished = item.path == NULL;
        if (!job->finished && !add_entry(job, item.path, err)) {
            return false;
        }
    }
    return true;
}

static void list_release(struct job *job)
{
    struct listing *listing = job->state;
    walk_close(listing->walk);
    owner_names_free(&listing->names);
}

void files_list(struct stream *stream, const void *request)
{
    static const struct job_kind kind = {
        .request_type = file_list_request_type,
        .state_size = sizeof(struct listing),
        .step = list_step,
        .release = list_release,
    };
    const struct file_list_request *list = request;
    job_start(&kind, stream, list, &list->folder);
}
