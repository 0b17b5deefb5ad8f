#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/bulk.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "copy/tar.h"
#include "terminal/report.h"
#include "terminal/table.h"

enum {
    READ_SIZE = 256 * KIB,
    PROGRESS_INTERVAL_MS = 100,
};

/* One reading of the input, into one of the two. */
struct pass {
    const struct input *input;
    struct hasher *hasher;
    struct bulk *bulk;
    uint64_t size;
    uint64_t shown_at;
};

static bool refuse_change(const struct input *input, struct error *err)
{
    return error_set(err, ERR_CONFLICT, "%s changed while it was read", input->path);
}

static bool take(void *context, struct bytes bytes, struct error *err)
{
    struct pass *pass = context;
    pass->size += bytes.size;
    if (clock_steady_ms() >= pass->shown_at + PROGRESS_INTERVAL_MS) {
        pass->shown_at = clock_steady_ms();
        report_progress("%s %s: %s", pass->bulk != NULL ? "Uploading" : "Reading",
                        pass->input->path, phrase_of_size(pass->size).text);
    }
    if (pass->bulk == NULL) {
        hasher_add(pass->hasher, bytes);
        return true;
    }
    return pass->size <= pass->input->size ? bulk_write(pass->bulk, bytes, err)
                                           : refuse_change(pass->input, err);
}

static bool read_file(struct pass *pass, struct error *err)
{
    const char *path = pass->input->path;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE uint8_t *chunk = NEW_ARRAY(uint8_t, READ_SIZE);
    for (;;) {
        ssize_t size = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, chunk, READ_SIZE));
        if (size <= 0) {
            return size == 0 || error_system(err, errno, "cannot read %s", path);
        }
        if (!take(pass, BYTES_OF(chunk, (size_t)size), err)) {
            return false;
        }
    }
}

static bool run_pass(struct pass *pass, struct error *err)
{
    const struct input *input = pass->input;
    bool is_read = input->is_folder ? tar_pack_except(input->path, &input->rules, take, pass, err)
                                    : read_file(pass, err);
    report_progress_clear();
    return is_read;
}

static bool measure(struct input *input, struct error *err)
{
    struct stat status;
    if (stat(input->path, &status) != 0) {
        return error_system(err, errno, "cannot read %s", input->path);
    }
    if (input->is_folder ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode)) {
        return error_set(err, ERR_INVALID, "%s is not a %s", input->path,
                         input->is_folder ? "folder" : "regular file");
    }
    struct pass pass = {input, .hasher = hasher_new()};
    bool is_read = run_pass(&pass, err);
    input->digest = hasher_finish(pass.hasher);
    input->size = pass.size;
    hasher_free(pass.hasher);
    return is_read && (input->size > 0 || error_set(err, ERR_INVALID, "%s is empty", input->path));
}

bool input_open_context(struct input *input, const char *folder, const char *dockerfile,
                        struct error *err)
{
    input->path = folder;
    input->is_folder = true;
    AUTO_FREE char *own = text_format("%s.dockerignore", dockerfile);
    AUTO_FREE char *shared = text_format("%s/.dockerignore", folder);
    const char *path = access(own, F_OK) == 0 ? own : shared;
    AUTO_BUFFER file = {0};
    if (access(path, F_OK) == 0 && !file_read(path, IGNORE_FILE_MAX, &file, err)) {
        return false;
    }
    return (ignore_parse(buffer_bytes(&file), &input->rules, err) || error_wrap(err, "%s", path)) &&
           measure(input, err);
}

bool input_open_archive(struct input *input, const char *path, struct error *err)
{
    input->path = path;
    return measure(input, err);
}

bool input_upload(const struct input *input, struct error *err)
{
    AUTO_FREE char *path = text_format("/v1/uploads/sha256:%s", input->digest.hex);
    AUTO_BULK *bulk = bulk_open(&(struct request){
        .method = "PUT",
        .path = path,
        .headers = (const char *[]){"Content-Type: application/octet-stream", NULL},
        .uploads = true,
        .upload_size = input->size,
    });
    struct pass pass = {input, .bulk = bulk};
    return (run_pass(&pass, err) && (pass.size == input->size || refuse_change(input, err)) &&
            bulk_finish(bulk, err)) ||
           error_wrap(err, "cannot upload %s", input->path);
}

void input_free(struct input *input)
{
    ignore_free(&input->rules);
}
