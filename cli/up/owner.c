#include "owner.h"

#include <errno.h>
#include <fcntl.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    LOCK_FILE_MODE = 0600,
};

static int open_lock(const char *data_dir, int flags)
{
    AUTO_FREE char *path = text_format("%s/run/up.lock", data_dir);
    return open(path, flags | O_CLOEXEC, LOCK_FILE_MODE);
}

int owner_become(const char *data_dir, struct error *err)
{
    int file = open_lock(data_dir, O_WRONLY | O_CREAT);
    if (file < 0 || fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0) {
        error_system(err, errno, "cannot lock %s/run/up.lock", data_dir);
        descriptor_release(&file);
    }
    return file;
}

pid_t owner_find(const char *data_dir)
{
    AUTO_CLOSE int file = open_lock(data_dir, O_RDONLY);
    struct flock lock = {.l_type = F_WRLCK};
    bool is_held = file >= 0 && fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_held && lock.l_pid > 0 ? lock.l_pid : 0;
}
