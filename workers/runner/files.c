/* Puts a job's files into its guest, unless its command has begun and may have changed them. */
#include "common/blob/object.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "run.h"
#include "schemas/redis_keys.h"

static void write_next(struct run *run);

static void on_written(void *context, const struct error *err)
{
    struct run *run = context;
    if (run_repeats_after(run, err)) {
        return;
    }
    if (err != NULL) {
        struct error failure = *err;
        error_wrap(&failure, "files[%zu]", run->files_written);
        run_refuse(run, &failure);
        return;
    }
    run->files_written++;
    run_go(run, write_next);
}

static void write_next(struct run *run)
{
    static const struct stream_handler handler = {.on_end = on_written};
    if (run->files_written == run->input->files.count) {
        free(TAKE(run->input));
        run_go(run, run_command);
        return;
    }
    const struct job_file *file = &run->input->files.items[run->files_written];
    const struct command *command = &run->order->command;
    bool is_relative = file->path[0] != '/' && text_after(file->path, "~/") == NULL;
    AUTO_FREE char *path = is_relative && !text_is_empty(command->cwd)
                               ? text_format("%s/%s", command->cwd, file->path)
                               : text_copy(file->path);
    struct file_write_request request = {
        .file = {path, command->user},
        .parents = true,
        .set_mode = true,
        .mode = file->mode,
    };
    if (run_call(run, METHOD_WRITE_FILE, &request, &handler)) {
        stream_send_data(run->stream, file->content);
        stream_send(run->stream, PART_EOF, NO_BYTES);
    }
}

static void on_input(void *context, struct bytes bytes, const struct error *err)
{
    struct run *run = context;
    struct error damage;
    run->is_in_store = false;
    run->input = err == NULL ? MESSAGE_DECODE(job_input, bytes, &damage) : NULL;
    if (run->input == NULL) {
        run_break_down(run, err != NULL ? err : &damage);
    } else {
        run_go(run, write_next);
    }
}

static void fetch_input(struct run *run)
{
    run->is_in_store = true;
    blob_get(&run->order->input, 0, run->order->input_size, on_input, run);
}

static void on_process_sought(void *context, const struct error *err)
{
    if (!run_repeats_after(context, err)) {
        run_go(context, err == NULL ? run_command : fetch_input);
    }
}

void run_write_files(struct run *run)
{
    static const struct stream_handler handler = {.on_end = on_process_sought};
    run_call(run, METHOD_GET_PROCESS, &(struct process_selector){.id = JOB_PROCESS_ID}, &handler);
}
