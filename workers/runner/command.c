/* Runs a job's command, and keeps its output up to the limit. */
#include <sys/param.h>

#include "common/blob/job_archive.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "run.h"
#include "schemas/redis_keys.h"

enum {
    /* Tiny pieces take more room than their bytes, so the file has a limit of its own. */
    FRAMING_FACTOR = 2,
};

static void keep_output(struct run *run, const struct part *part)
{
    uint64_t limit = run->order->output_max;
    bool has_room = run->output_offset < limit && run->spool.size < FRAMING_FACTOR * limit;
    size_t size = has_room ? MIN(part->bytes.size, limit - run->output_offset) : 0;
    if (size > 0) {
        struct job_output output = {run->output_offset, part->kind == PART_STDERR,
                                    BYTES_OF(part->bytes.data, size)};
        AUTO_BUFFER record = {0};
        job_archive_add_output(&output, &record);
        run_keep(run, buffer_bytes(&record));
    }
    run->output_offset += part->bytes.size;
    run->progress.result.exit.output_truncated |= size < part->bytes.size;
}

static void take_exit(struct run *run, const struct process_exit *exit)
{
    struct job_result *result = &run->progress.result;
    bool was_truncated = result->exit.output_truncated;
    result->exit = *exit;
    result->exit.output_truncated |= was_truncated;
    result->output_size = run->spool.size;
    AUTO_BUFFER end = {0};
    job_archive_end_output(&end);
    run_keep(run, buffer_bytes(&end));
    run_go(run, run->order->artifact_globs.count > 0 ? run_collect_artifacts : run_upload);
}

static void on_part(void *context, const struct part *part)
{
    struct run *run = context;
    if (part->kind == PART_PROCESS) {
        free(run->folder);
        run->folder = text_copy(((const struct process_info *)part->message)->command.cwd);
    } else if (part->kind == PART_POSITION) {
        const struct output_position *position = part->message;
        run->output_offset = MAX(run->output_offset, position->offset);
        run->progress.result.exit.output_truncated |= position->gap;
    } else if (part->kind == PART_STDOUT || part->kind == PART_STDERR) {
        keep_output(run, part);
    } else if (part->kind == PART_EXIT) {
        take_exit(run, part->message);
    }
}

static void on_end(void *context, const struct error *err)
{
    struct run *run = context;
    struct error silence;
    error_set(&silence, ERR_PROTOCOL, "the guest ended the output without an exit");
    if (run_repeats_after(run, err)) {
        return;
    }
    if (err == NULL || err->code == ERR_NO_PROCESS || err->code == ERR_INTERNAL) {
        run_break_down(run, err != NULL ? err : &silence);
    } else {
        run_refuse(run, err);
    }
}

void run_command(struct run *run)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    struct attach_request request = {.process.id = JOB_PROCESS_ID, .offset = run->output_offset};
    if (run->output_offset == 0) {
        request.command = run->order->command;
    }
    run_call(run, METHOD_ATTACH, &request, &handler);
}
