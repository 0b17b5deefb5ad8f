#include "data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/file.h"
#include "paths.h"

#define LAYOUT_VERSION "1"
#define KEY_PREFIX "e2b_" /* E2B's clients accept no other */

enum {
    KEY_DIGITS = 40,
    KEY_DIGITS_MIN = 32,
    LINE_FILE_MAX = 256,
    PRIVATE_FILE = 0600,
    PRIVATE_FOLDER = 0700,
};

/* A file's first line, for free(). */
static char *read_line(const char *path, struct error *err)
{
    AUTO_BUFFER content = {0};
    if (!file_read(path, LINE_FILE_MAX, &content, err)) {
        return NULL;
    }
    const char *text = buffer_text(&content);
    return text_of_bytes(BYTES_OF(text, strcspn(text, "\n")));
}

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
    AUTO_FREE char *version = read_line(path, err);
    if (version != NULL && !text_equal(version, LAYOUT_VERSION)) {
        return error_set(err, ERR_UNSUPPORTED,
                         "%s has format `%s`, and this Warren knows only " LAYOUT_VERSION,
                         dir->path, version);
    }
    return version != NULL;
}

static bool load_key(struct data_dir *dir, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/key", dir->path);
    if (access(path, F_OK) != 0) {
        AUTO_FREE char *line = text_format(KEY_PREFIX "%.*s\n", KEY_DIGITS, digest_random().hex);
        if (!file_replace(path, bytes_of_text(line), PRIVATE_FILE, err)) {
            return false;
        }
    }
    dir->key = read_line(path, err);
    if (dir->key == NULL) {
        return false;
    }
    const char *digits = text_after(dir->key, KEY_PREFIX);
    if (digits == NULL || strlen(digits) < KEY_DIGITS_MIN ||
        digits[strspn(digits, "0123456789abcdef")] != '\0') {
        return error_set(err, ERR_INVALID,
                         "%s does not hold a key (" KEY_PREFIX
                         " and at least %d hex digits); remove it to get a new one",
                         path, KEY_DIGITS_MIN);
    }
    return true;
}

/* Redis may soon hold what only this key opens, so it is on the disk before that. */
static bool ensure_secrets_key(const struct data_dir *dir, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" SECRETS_KEY_FILE, dir->path);
    if (access(path, F_OK) == 0) {
        return true;
    }
    AUTO_FREE char *line = text_format("%s\n", digest_random().hex);
    if (!file_replace(path, bytes_of_text(line), PRIVATE_FILE, err)) {
        return false;
    }
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0 && fsync(dir->lock) == 0) ||
           error_system(err, errno, "cannot save %s", path);
}

static bool prepare(struct data_dir *dir, struct error *err)
{
    if (!folder_make(dir->path, PRIVATE_FOLDER, err) || !lock(dir, err) ||
        !check_format(dir, err)) {
        return false;
    }
    data_dir_withdraw(dir);
    return load_key(dir, err) && ensure_secrets_key(dir, err) &&
           folder_make(dir->logs, PRIVATE_FOLDER, err) &&
           folder_make(dir->redis, PRIVATE_FOLDER, err) &&
           folder_make(dir->workers, PRIVATE_FOLDER, err) && folder_remove(dir->run, err) &&
           folder_make(dir->run, PRIVATE_FOLDER, err);
}

static void release(struct data_dir *dir)
{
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
    AUTO_FREE char *domain = text_format("localhost:%s", address->port);
    /* A URL left unset would send E2B's clients, with our key, to E2B's own service. */
    const char *const variables[][2] = {
        {"WARREN_URL", address->url},
        {"WARREN_API_KEY", dir->key},
        {"SPACE_API_URL", address->url},
        {"SPACE_DATA_PLANE_URL", address->url},
        {"SPACE_API_TOKEN", dir->key},
        {"E2B_API_URL", address->url},
        {"E2B_SANDBOX_URL", address->url},
        {"E2B_VOLUME_API_URL", address->url},
        {"E2B_DOMAIN", domain},
        {"E2B_API_KEY", dir->key},
    };
    AUTO_BUFFER content = {0};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        buffer_printf(&content, "export %s=%s\n", variables[i][0], variables[i][1]);
    }
    /* The link comes first, so that whoever has seen the file can rely on both. */
    if (!link_env(dir, err)) {
        log_warn("the CLI will not find this cluster unless you source %s: %s", dir->env,
                 err->message);
    }
    return file_replace(dir->env, buffer_bytes(&content), PRIVATE_FILE, err);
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
