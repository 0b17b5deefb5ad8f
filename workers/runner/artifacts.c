/* Copies the files that a job's globs match into its archive. Their names come from the guest, and
 * are only ever sent back to it or shown. What cannot be had is noted, and the rest is kept. */
#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "run.h"

static struct job_artifact *artifact_at(const struct run *run, size_t index)
{
    return (struct job_artifact *)run->artifacts.data + index;
}

static size_t artifact_count(const struct run *run)
{
    return run->artifacts.size / sizeof(struct job_artifact);
}

void run_forget_artifacts(struct run *run)
{
    for (size_t i = 0; i < artifact_count(run); i++) {
        free((char *)artifact_at(run, i)->name);
    }
    buffer_free(&run->artifacts);
    run->artifact_bytes = 0;
}

static void note_problem(struct run *run, const char *name, const char *problem)
{
    if (run->progress.result.artifact_problem == NULL) {
        error_set(&run->problem, ERR_INVALID, "%.200s: %s", name, problem);
        run->progress.result.artifact_problem = run->problem.message;
    }
}

static void write_index(struct run *run)
{
    struct job_artifacts index = {.files = {artifact_at(run, 0), artifact_count(run)}};
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(job_artifacts, &index, &encoded);
    struct job_result *result = &run->progress.result;
    result->index_offset = run->spool.size;
    result->index_size = encoded.size;
    result->artifact_count = index.files.count;
    run_keep(run, buffer_bytes(&encoded));
    run_go(run, run_upload);
}

static void read_next(struct run *run);

/* A file that has grown since it was listed is cut to the size that it had then. */
static void on_content(void *context, const struct part *part)
{
    struct run *run = context;
    const struct job_artifact *artifact = artifact_at(run, run->artifacts_read);
    uint64_t wanted = artifact->offset + artifact->size - run->spool.size;
    if (part->kind == PART_DATA) {
        run_keep(run, BYTES_OF(part->bytes.data, MIN(part->bytes.size, wanted)));
    }
}

static void on_read(void *context, const struct error *err)
{
    struct run *run = context;
    if (run_repeats_after(run, err)) {
        return;
    }
    struct job_artifact *artifact = artifact_at(run, run->artifacts_read++);
    artifact->size = run->spool.size - artifact->offset;
    if (err != NULL) {
        note_problem(run, artifact->name, err->message);
    }
    run_go(run, read_next);
}

static void read_next(struct run *run)
{
    static const struct stream_handler handler = {.on_part = on_content, .on_end = on_read};
    if (run->artifacts_read == artifact_count(run)) {
        write_index(run);
        return;
    }
    struct job_artifact *artifact = artifact_at(run, run->artifacts_read);
    if (artifact->offset == 0) {
        artifact->offset = run->spool.size;
    }
    AUTO_FREE char *path = text_format("%s/%s", run->folder, artifact->name);
    struct file_read_request request = {.file.path = path,
                                        .offset = run->spool.size - artifact->offset};
    request.length = MAX(artifact->size - request.offset, 1);
    run_call(run, METHOD_READ_FILE, &request, &handler);
}

static void on_entry(void *context, const struct part *part)
{
    struct run *run = context;
    const struct file_entry *entry = part->message;
    if (part->kind != PART_ENTRY || entry->type != FILE_REGULAR) {
        return;
    }
    const char *name = text_after(entry->path, run->folder);
    if (name == NULL) {
        note_problem(run, entry->path, "it lies outside the job's folder");
    } else if (artifact_count(run) == JOB_ARTIFACTS_MAX) {
        note_problem(run, entry->path, "the job has too many artifacts");
    } else if (entry->size > run->order->artifacts_max - run->artifact_bytes) {
        note_problem(run, entry->path, "the job's artifacts would be too large");
    } else {
        struct job_artifact artifact = {text_copy(name + strspn(name, "/")), .size = entry->size};
        buffer_append(&run->artifacts, BYTES_OF(&artifact, sizeof(artifact)));
        run->artifact_bytes += entry->size;
    }
}

static void on_listed(void *context, const struct error *err)
{
    struct run *run = context;
    if (run_repeats_after(run, err)) {
        return;
    }
    if (err != NULL) {
        note_problem(run, run->folder, err->message);
    }
    run_go(run, read_next);
}

/* The guest lists paths in its own spelling of the folder, which need not be the job's. */
static void on_folder(void *context, const struct part *part)
{
    struct run *run = context;
    struct error err;
    AUTO_FREE struct file_entry *entry =
        part->kind == PART_REPLY ? MESSAGE_DECODE(file_entry, part->bytes, &err) : NULL;
    if (entry != NULL) {
        free(run->folder);
        run->folder = text_copy(entry->path);
    }
}

static void list_matches(struct run *run)
{
    static const struct stream_handler handler = {.on_part = on_entry, .on_end = on_listed};
    struct file_list_request request = {.folder.path = run->folder,
                                        .globs = run->order->artifact_globs};
    run_forget_artifacts(run);
    run_call(run, METHOD_LIST_FILES, &request, &handler);
}

static void on_folder_named(void *context, const struct error *err)
{
    if (!run_repeats_after(context, err)) {
        run_go(context, list_matches);
    }
}

void run_collect_artifacts(struct run *run)
{
    static const struct stream_handler handler = {.on_part = on_folder, .on_end = on_folder_named};
    if (run->folder == NULL) {
        run->folder = text_copy("");
    }
    run_call(run, METHOD_STAT_FILE, &(struct file_place){.path = run->folder}, &handler);
}
