#include "copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "tar.h"

enum {
    READ_SIZE = 256 * KIB,
};

struct upload {
    struct copy *copy;
    struct bulk *bulk;
};

/* It is always chunked: only then can a file that changes size meanwhile still arrive whole. */
static struct bulk *open_upload(const char *route, const char *content_type)
{
    AUTO_FREE char *type_header = text_format("Content-Type: %s", content_type);
    return bulk_open(&(struct request){
        .method = "PUT",
        .path = route,
        .headers = (const char *[]){type_header, NULL},
        .uploads = true,
    });
}

static bool send_bytes(void *context, struct bytes bytes, struct error *err)
{
    struct upload *upload = context;
    copy_advance(upload->copy, bytes.size);
    return bulk_write(upload->bulk, bytes, err);
}

static bool send_descriptor(struct upload *upload, int fd, struct error *err)
{
    AUTO_FREE uint8_t *chunk = NEW_ARRAY(uint8_t, READ_SIZE);
    for (;;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, READ_SIZE));
        if (size < 0) {
            return error_system(err, errno, "cannot read the source");
        }
        if (size == 0) {
            return bulk_finish(upload->bulk, err);
        }
        if (!send_bytes(upload, BYTES_OF(chunk, (size_t)size), err)) {
            return false;
        }
    }
}

static bool upload_file(struct copy *copy, const char *source, mode_t mode, const char *target,
                        struct error *err)
{
    AUTO_CLOSE int fd = open(source, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return error_system(err, errno, "cannot open %s", source);
    }
    AUTO_FREE char *route = copy_route(copy, PATH_FILE, target);
    AUTO_FREE char *route_with_mode = text_format("%s&mode=%04o", route, mode & ACCESSPERMS);
    /* A pipe's permissions say nothing about what flows through it. */
    AUTO_BULK *bulk =
        open_upload(S_ISREG(mode) ? route_with_mode : route, "application/octet-stream");
    return send_descriptor(&(struct upload){copy, bulk}, fd, err);
}

static bool upload_folder(struct copy *copy, const char *source, const char *target,
                          struct error *err)
{
    AUTO_FREE char *route = copy_route(copy, PATH_FOLDER, target);
    AUTO_BULK *bulk = open_upload(route, "application/x-tar");
    struct upload upload = {copy, bulk};
    if (text_equal(source, STANDARD_STREAM)) {
        return send_descriptor(&upload, STDIN_FILENO, err);
    }
    return tar_pack(source, send_bytes, &upload, err) && bulk_finish(bulk, err);
}

bool copy_upload(struct copy *copy, const char *source, const char *destination, struct error *err)
{
    if (text_equal(source, STANDARD_STREAM)) {
        return upload_folder(copy, source, destination, err);
    }
    struct path_facts from;
    struct path_facts to;
    AUTO_FREE char *name = NULL;
    if (!copy_examine_local(source, &from, err) ||
        !copy_examine_remote(copy, destination, &to, err) ||
        !plan_copy(source, from.kind, destination, to.kind, &name, err)) {
        return false;
    }
    AUTO_FREE char *target =
        name ? text_format("%s/%s", destination, name) : text_copy(destination);
    copy->total = from.size;
    return from.kind == PATH_FOLDER ? upload_folder(copy, source, target, err)
                                    : upload_file(copy, source, from.mode, target, err);
}
