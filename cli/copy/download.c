#include "copy.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "draft.h"
#include "tar.h"
#include "terminal/interrupt.h"
#include "terminal/stdio_streams.h"

struct download {
    struct copy *copy;
    struct bulk *bulk;
    struct path_facts source;
};

static bool receive_bytes(void *context, struct bytes *bytes, struct error *err)
{
    struct download *download = context;
    if (!bulk_read(download->bulk, bytes, err)) {
        return false;
    }
    copy_advance(download->copy, bytes->size);
    return true;
}

static bool receive_into(struct download *download, int fd, struct error *err)
{
    struct bytes bytes;
    do {
        if (!receive_bytes(download, &bytes, err)) {
            return false;
        }
        if (!file_write_all(fd, bytes, err)) {
            return errno == EPIPE ? error_detail(err, READER_GONE) : false;
        }
    } while (bytes.size > 0);
    return true;
}

static int open_folder(const char *path, struct error *err)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        error_system(err, errno, "cannot open the folder %s", path);
    }
    return folder;
}

static bool save_file(struct download *download, const char *folder_path, const char *name,
                      struct error *err)
{
    AUTO_CLOSE int folder = open_folder(folder_path, err);
    if (folder < 0) {
        return false;
    }
    interrupt_catch(); /* to remove the draft */
    AUTO_DRAFT draft = draft_in(folder);
    return (draft_open(&draft, download->source.mode, err) &&
            receive_into(download, draft.fd, err) && draft_commit(&draft, name, err)) ||
           error_wrap(err, "%s/%s", folder_path, name);
}

/* The user named this very path, so a link there is followed, and a device is written to. */
static bool save_file_as(struct download *download, const char *path,
                         const struct path_facts *existing, struct error *err)
{
    if (existing->kind == PATH_FILE && !S_ISREG(existing->mode)) {
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
        return fd >= 0 ? receive_into(download, fd, err)
                       : error_system(err, errno, "cannot open %s", path);
    }
    AUTO_FREE char *real_path = realpath(path, NULL);
    AUTO_FREE char *for_folder = text_copy(real_path != NULL ? real_path : path);
    AUTO_FREE char *for_name = text_copy(for_folder);
    return save_file(download, dirname(for_folder), basename(for_name), err);
}

static bool save_folder(struct download *download, const char *path, const char *name,
                        struct error *err)
{
    if (mkdir(path, (download->source.mode & ACCESSPERMS) | S_IRWXU) != 0 && errno != EEXIST) {
        return error_system(err, errno, "cannot make the folder %s", path);
    }
    AUTO_CLOSE int destination = open_folder(path, err);
    if (destination < 0) {
        return false;
    }
    AUTO_CLOSE int folder =
        folder_enter(destination, name ? name : ".", download->source.mode, err);
    if (folder < 0) {
        return false;
    }
    interrupt_catch(); /* to remove the draft */
    return (tar_unpack(folder, receive_bytes, download, err) && bulk_finish(download->bulk, err)) ||
           error_wrap(err, "the copy in %s is incomplete", path);
}

static bool print(struct download *download, struct error *err)
{
    if (download->source.kind == PATH_FOLDER && isatty(STDOUT_FILENO)) {
        return error_set(err, ERR_INVALID, "a folder comes as a tar: send it to a file or a pipe");
    }
    download->copy->is_quiet = download->copy->is_quiet || isatty(STDOUT_FILENO);
    return receive_into(download, STDOUT_FILENO, err);
}

static bool check_exists(const char *source, const struct path_facts *facts, struct error *err)
{
    bool has_wildcard = strpbrk(source, "*?") != NULL;
    return facts->kind != PATH_ABSENT ||
           error_set(err, ERR_NO_PATH, "%s: no such file or folder in the sandbox%s", source,
                     has_wildcard ? "; wildcards are not expanded there, so name their folder"
                                  : "");
}

bool copy_download(struct copy *copy, const char *source, const char *destination,
                   struct error *err)
{
    bool to_stdout = text_equal(destination, STANDARD_STREAM);
    struct path_facts from;
    struct path_facts to = {.kind = PATH_ABSENT};
    AUTO_FREE char *name = NULL;
    if (!copy_examine_remote(copy, source, &from, err) || !check_exists(source, &from, err) ||
        (!to_stdout && !copy_examine_local(destination, &to, err)) ||
        !plan_copy(source, from.kind, destination, to.kind, &name, err)) {
        return false;
    }
    copy->total = from.kind == PATH_FILE ? from.size : 0;
    AUTO_FREE char *route = copy_route(copy, from.kind, source);
    AUTO_BULK *bulk = bulk_open(&(struct request){.method = "GET", .path = route});
    struct download download = {copy, bulk, from};
    if (to_stdout) {
        return print(&download, err);
    }
    if (from.kind == PATH_FOLDER) {
        return save_folder(&download, destination, name, err);
    }
    return name != NULL ? save_file(&download, destination, name, err)
                        : save_file_as(&download, destination, &to, err);
}
