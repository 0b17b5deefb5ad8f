#include "data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "owner.h"
#include "paths.h"

#define LAYOUT_VERSION "1"

enum {
    PRIVATE_FILE = 0600,
    PRIVATE_FOLDER = 0700,
};

static bool lock(struct data_dir *dir, struct error *err)
{
    dir->lock = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir->lock >= 0 && flock(dir->lock, LOCK_EX | LOCK_NB) == 0) {
        return true;
    }
    if (errno == EWOULDBLOCK) {
        return error_set(err, ERR_CONFLICT, "another `warren up` is already using %s", dir->path);
    }
    return error_system(err, errno, "cannot lock %s", dir->path);
}

/* We replace or remove these names, so they must not be somebody's own files. */
static bool check_unused(const struct data_dir *dir, struct error *err)
{
    static const char *const names[] = {"env", "run", "workers"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (faccessat(dir->lock, names[i], F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
            return error_set(err, ERR_CONFLICT,
                             "%s is not a Warren data directory, and its `%s` is in the way",
                             dir->path, names[i]);
        }
    }
    return true;
}

static bool check_format(const struct data_dir *dir, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/format", dir->path);
    if (access(path, F_OK) != 0) {
        return check_unused(dir, err) &&
               file_replace(path, bytes_of_text(LAYOUT_VERSION "\n"), PRIVATE_FILE, err);
    }
    AUTO_FREE char *version = line_file_read(path, err);
    if (version != NULL && !text_equal(version, LAYOUT_VERSION)) {
        return error_set(err, ERR_UNSUPPORTED,
                         "%s has format `%s`, and this Warren knows only " LAYOUT_VERSION,
                         dir->path, version);
    }
    return version != NULL;
}

static bool prepare(struct data_dir *dir, struct error *err)
{
    if (!folder_make(dir->path, PRIVATE_FOLDER, err) || !lock(dir, err) ||
        !check_format(dir, err)) {
        return false;
    }
    data_dir_withdraw(dir);
    dir->key = first_key_ensure(dir->path, err);
    bool is_laid_out = dir->key != NULL && secrets_key_ensure(dir->path, err) &&
                       folder_make(dir->logs, PRIVATE_FOLDER, err) &&
                       folder_make(dir->redis, PRIVATE_FOLDER, err) &&
                       folder_make(dir->workers, PRIVATE_FOLDER, err) &&
                       folder_remove(dir->run, err) && folder_make(dir->run, PRIVATE_FOLDER, err);
    dir->ownership = is_laid_out ? owner_become(dir->path, err) : -1;
    return dir->ownership >= 0;
}

static void release(struct data_dir *dir)
{
    descriptor_release(&dir->ownership);
    descriptor_release(&dir->lock);
    free(dir->path);
    free(dir->run);
    free(dir->logs);
    free(dir->redis);
    free(dir->workers);
    free(dir->env);
    free(dir->key);
    free(dir);
}

struct data_dir *data_dir_open(const char *path, struct error *err)
{
    struct data_dir *dir = NEW(struct data_dir);
    *dir = (struct data_dir){
        .path = text_copy(path),
        .run = text_format("%s/run", path),
        .logs = text_format("%s/logs", path),
        .redis = text_format("%s/redis", path),
        .workers = text_format("%s/workers", path),
        .env = text_format("%s/env", path),
        .lock = -1,
        .ownership = -1,
    };
    if (!prepare(dir, err)) {
        release(dir);
        return NULL;
    }
    return dir;
}

static bool link_env(const struct data_dir *dir, struct error *err)
{
    AUTO_FREE char *link = path_of_env_link(err);
    if (link == NULL) {
        return false;
    }
    AUTO_FREE char *scratch = text_copy(link);
    if (!folder_make(dirname(scratch), PRIVATE_FOLDER, err)) {
        return false;
    }
    unlink(link);
    return symlink(dir->env, link) == 0 || error_system(err, errno, "cannot create %s", link);
}

bool data_dir_publish(const struct data_dir *dir, const struct address *address, struct error *err)
{
    /* The link comes first, so that whoever has seen the file can rely on both. */
    if (!link_env(dir, err)) {
        log_warn("the CLI will not find this cluster unless you source %s: %s", dir->env,
                 err->message);
    }
    return env_file_write(dir->env, address, dir->key, err);
}

void data_dir_withdraw(const struct data_dir *dir)
{
    unlink(dir->env);

    /* A cluster that started after ours may have taken the link. */
    struct error ignored;
    AUTO_FREE char *link = path_of_env_link(&ignored);
    char target[PATH_MAX] = "";
    if (link != NULL && readlink(link, target, sizeof(target) - 1) > 0 &&
        text_equal(target, dir->env)) {
        unlink(link);
    }
}

void data_dir_close(struct data_dir *dir)
{
    if (dir == NULL) {
        return;
    }
    struct error err;
    if (!folder_remove(dir->run, &err)) {
        log_warn("%s", err.message);
    }
    release(dir);
}
