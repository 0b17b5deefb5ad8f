/* The same files give the same bytes, whenever they are copied. So a COPY that is done again for
 * the sake of another file in its context does not cost the later steps their cache. */
#include "seal.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/xattr.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/path.h"
#include "jail.h"
#include "schemas/guest_paths.h"

enum {
    OPEN_FOLDERS_MAX = 64,
    FOLDER_TIME = 946684800, /* the start of 2000 */
};

/* nftw passes no context. */
static bool has_content;
static bool fixes_times;

static int tidy(const char *path, const struct stat *status, int type, struct FTW *place)
{
    /* These tie a file to the mount that copied it. */
    static const char *const notes[] = {"trusted.overlay.origin", "trusted.overlay.impure",
                                        "trusted.overlay.uuid"};
    has_content |= place->level > 0;
    for (size_t i = 0; i < (type == FTW_D ? COUNT_OF(notes) : 1); i++) {
        lremovexattr(path, notes[i]);
    }
    if (type == FTW_D && fixes_times) {
        const struct timespec times[] = {{.tv_sec = FOLDER_TIME}, {.tv_sec = FOLDER_TIME}};
        utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
    }
    return 0;
}

bool seal_layer(const struct build_task *task, uint64_t *size, struct error *err)
{
    fixes_times = task->kind != TASK_RUN;
    has_content = task->kind == TASK_SEAL;
    if (nftw(task->output, tidy, OPEN_FOLDERS_MAX, FTW_PHYS) != 0) {
        return path_error(err, errno, "read", task->output);
    }
    if (!has_content) {
        return true;
    }
    /* An overlay wants its layers' UUIDs to differ. They are not compressed, as an emulated CPU is
     * slow to decompress, and Python's bytecode needs the exact times. */
    AUTO_FREE char *uuid = text_format("-U77617272-656e-4000-8000-%012zx", task->layers.count);
    AUTO_FREE char *file = text_format("%s" BUILD_LAYER_SUFFIX, task->output);
    const char *argv[] = {"mkfs.erofs", "--quiet", "-T0",        "--mkfs-time", "--preserve-mtime",
                          uuid,         file,      task->output, NULL};
    pid_t child = jail_spawn_outside(argv, -1, -1, err);
    if (child < 0) {
        return false;
    }
    struct stat status;
    if (jail_await(child) != 0 || stat(file, &status) != 0) {
        return error_set(err, ERR_BUILD_FAILED,
                         "cannot pack the layer: the build may need more disk or memory");
    }
    *size = (uint64_t)status.st_size;
    return true;
}
