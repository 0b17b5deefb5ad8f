#include "download.h"

#include "common/core/memory.h"
#include "lanes.h"

enum {
    BATCH_SIZE = 4 * ARCHIVE_CHUNK_SIZE,
};

/* The stream is paused whenever a thread has the input. */
struct download {
    const char *name;
    struct blob_reader *stream;
    struct archive_reader *reader;
    struct buffer input;
    bool has_ended;
    done_fn done;
    void *context;
};

static void finish(struct download *download, const struct error *err)
{
    struct error failure = err != NULL ? *err : (struct error){0};
    blob_reader_close(download->stream);
    archive_reader_free(download->reader);
    buffer_free(&download->input);
    download->done(download->context, err != NULL ? &failure : NULL);
    free(download);
}

static bool unpack(void *context, struct error *err)
{
    struct download *download = context;
    return archive_reader_feed(download->reader, &download->input, err) &&
           (!download->has_ended ||
            archive_reader_finish(download->reader, buffer_bytes(&download->input), err));
}

static void on_unpacked(void *context, const struct error *err)
{
    struct download *download = context;
    if (err != NULL || download->has_ended) {
        finish(download, err);
    } else {
        blob_reader_resume(download->stream);
    }
}

static bool on_data(void *context, struct bytes bytes)
{
    struct download *download = context;
    buffer_append(&download->input, bytes);
    if (download->input.size < BATCH_SIZE) {
        return true;
    }
    lane_run(LANE_FOREGROUND, unpack, on_unpacked, download);
    return false;
}

static void on_end(void *context, const struct error *err)
{
    struct download *download = context;
    if (err == NULL) {
        download->has_ended = true;
        lane_run(LANE_FOREGROUND, unpack, on_unpacked, download);
        return;
    }
    struct error why;
    if (err->code == ERR_NOT_FOUND) {
        error_set(&why, ERR_SNAPSHOT_MISSING, "the blob store has no object %s", download->name);
    } else {
        error_set(&why, ERR_UNAVAILABLE, "cannot read from the blob store: %s", err->message);
    }
    finish(download, &why);
}

void download_start(const struct blob_grant *grant, const struct archive *archive, done_fn done,
                    void *context)
{
    static const struct blob_reader_handler handler = {on_data, on_end};
    struct download *download = NEW(struct download);
    download->name = archive->name;
    download->reader = archive_reader_new(archive);
    download->done = done;
    download->context = context;
    download->stream = blob_reader_open(grant, 0, BLOB_TO_END, &handler, download);
}
