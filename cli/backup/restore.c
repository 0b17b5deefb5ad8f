/* The backup is copied into a private folder of the data directory, and checked on the way. Only
 * then does anything move, by a few renames. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backup.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "copying.h"
#include "private_redis.h"
#include "terminal/report.h"
#include "up/keys.h"

/* With its log turned on, Redis ignores dump.rdb. So the dump becomes the base of a new log. */
#define REDIS_LOG "redis/appendonlydir"
#define REDIS_BASE "appendonly.aof.1.base.rdb"
#define REDIS_MANIFEST "file " REDIS_BASE " seq 1 type b\n"

enum {
    PRIVATE_FILE = 0600,
    PRIVATE_FOLDER = 0700,
    SUMS_SIZE_MAX = 2000 * MIB, /* about fifteen million files */
    DIGEST_DIGITS = 64,
};

static const char *const parts[] = {"redis", "blobs", FIRST_KEY_FILE, SECRETS_KEY_FILE};

static bool check_format(const char *backup, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" BACKUP_FORMAT_FILE, backup);
    AUTO_FREE char *format = line_file_read(path, err);
    if (format == NULL) {
        return error_wrap(err, "%s is not a backup", backup);
    }
    return text_equal(format, BACKUP_FORMAT) ||
           error_set(err, ERR_UNSUPPORTED,
                     "%s has the format `%s`, and this Warren knows only `" BACKUP_FORMAT "`",
                     backup, format);
}

/* `data` stays locked, which keeps `warren up` from starting. */
static bool check_stopped(const char *data_dir, int data, struct error *err)
{
    AUTO_REDIS *redis = private_redis_open(data_dir, err);
    return (redis == NULL && flock(data, LOCK_EX | LOCK_NB) == 0) ||
           error_set(err, ERR_CONFLICT, "Warren is running on %s: stop it first", data_dir);
}

/* The package makes its folders empty. */
static bool holds_something(const char *data_dir, const char *part)
{
    AUTO_FREE char *path = text_format("%s/%s", data_dir, part);
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return errno != ENOENT;
    }
    size_t entries = 0;
    while (entries <= 2 && readdir(folder) != NULL) {
        entries++;
    }
    closedir(folder);
    return entries > 2;
}

static bool check_unused(const char *data_dir, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (holds_something(data_dir, parts[i])) {
            return error_set(err, ERR_CONFLICT,
                             "%s/%s is in the way: give --replace to have it moved aside", data_dir,
                             parts[i]);
        }
    }
    return true;
}

/* ---- Copying ---- */

static bool stage_file(int backup, char *line, const char *stage, struct error *err)
{
    const char *name = strlen(line) > DIGEST_DIGITS ? text_after(line + DIGEST_DIGITS, "  ") : NULL;
    if (name == NULL) {
        return error_set(err, ERR_INVALID, BACKUP_SUMS_FILE " is damaged");
    }
    line[DIGEST_DIGITS] = '\0';
    report_progress("%s", name);
    AUTO_CLOSE int source = open_beneath(backup, name, err);
    AUTO_FREE char *path = text_format(
        "%s/%s", stage, text_equal(name, BACKUP_REDIS_FILE) ? REDIS_LOG "/" REDIS_BASE : name);
    AUTO_FREE char *parent = text_copy(path);
    struct digest digest;
    return source >= 0 && folder_make(dirname(parent), PRIVATE_FOLDER, err) &&
           copy_file(source, path, PRIVATE_FILE, &digest, err) &&
           (text_equal(digest.hex, line) || error_set(err, ERR_INVALID, "%s is damaged", name));
}

static bool stage_files(const char *backup, const char *stage, struct error *err)
{
    AUTO_FREE char *sums_path = text_format("%s/" BACKUP_SUMS_FILE, backup);
    AUTO_BUFFER sums = {0};
    if (!file_read(sums_path, SUMS_SIZE_MAX, &sums, err)) {
        return false;
    }
    /* The format's own line is the last, so a list that was cut short lacks it. */
    if (strstr(buffer_text(&sums), "  " BACKUP_FORMAT_FILE "\n") == NULL) {
        return error_set(err, ERR_INVALID, "%s is damaged", sums_path);
    }
    AUTO_CLOSE int fd = open(backup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (char *rest = (char *)sums.data; !text_is_empty(rest);) {
        if (!stage_file(fd, strsep(&rest, "\n"), stage, err)) {
            return error_wrap(err, "%s", backup);
        }
    }
    AUTO_FREE char *manifest = text_format("%s/" REDIS_LOG "/appendonly.aof.manifest", stage);
    return file_replace(manifest, bytes_of_text(REDIS_MANIFEST), PRIVATE_FILE, err);
}

/* The packaged daemons have users of their own, which own what is being replaced. */
static bool take_over_access(char *staged, const struct stat *old, struct error *err)
{
    FTS *walk = fts_open((char *[]){staged, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (walk == NULL) {
        return error_system(err, errno, "cannot read %s", staged);
    }
    bool done = true;
    for (FTSENT *entry; done && (entry = fts_read(walk)) != NULL;) {
        mode_t mode = old->st_mode & (entry->fts_info == FTS_F ? DEFFILEMODE : ALLPERMS);
        done = ((geteuid() != 0 || chown(entry->fts_path, old->st_uid, old->st_gid) == 0) &&
                chmod(entry->fts_path, mode) == 0) ||
               error_system(err, errno, "cannot hand over %s", entry->fts_path);
    }
    fts_close(walk);
    return done;
}

/* ---- Moving ---- */

static bool move(const char *from, const char *to, struct error *err)
{
    return rename(from, to) == 0 || error_system(err, errno, "cannot move %s to %s", from, to);
}

static bool move_aside(const char *data_dir, const char *part, char **set_aside, struct error *err)
{
    if (*set_aside == NULL) {
        AUTO_FREE char *folder = text_format("%s/replaced-XXXXXX", data_dir);
        if (mkdtemp(folder) == NULL) {
            return error_system(err, errno, "cannot make a folder in %s", data_dir);
        }
        *set_aside = TAKE(folder);
    }
    AUTO_FREE char *from = text_format("%s/%s", data_dir, part);
    AUTO_FREE char *to = text_format("%s/%s", *set_aside, part);
    return move(from, to, err);
}

/* A part that the backup lacks is left as it is. */
static bool install(const char *data_dir, const char *stage, const char *part, char **set_aside,
                    struct error *err)
{
    AUTO_FREE char *staged = text_format("%s/%s", stage, part);
    AUTO_FREE char *path = text_format("%s/%s", data_dir, part);
    struct stat old;
    if (access(staged, F_OK) != 0) {
        return true;
    }
    return (stat(path, &old) != 0 || take_over_access(staged, &old, err)) &&
           (!holds_something(data_dir, part) || move_aside(data_dir, part, set_aside, err)) &&
           move(staged, path, err);
}

/* A rename would replace a link, and fail on a mount, with the other parts already moved. */
static bool check_movable(const char *data_dir, int data, const char *stage, struct error *err)
{
    struct stat parent;
    if (fstat(data, &parent) != 0) {
        return error_system(err, errno, "cannot examine %s", data_dir);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        AUTO_FREE char *staged = text_format("%s/%s", stage, parts[i]);
        struct stat part;
        if (access(staged, F_OK) == 0 && fstatat(data, parts[i], &part, AT_SYMLINK_NOFOLLOW) == 0 &&
            (S_ISLNK(part.st_mode) || (S_ISDIR(part.st_mode) && part.st_dev != parent.st_dev))) {
            return error_set(err, ERR_UNSUPPORTED,
                             "%s/%s is a link or a mount: restore into another --data-dir, and "
                             "move the files yourself",
                             data_dir, parts[i]);
        }
    }
    return true;
}

bool backup_restore(const char *data_dir, const char *backup, bool may_replace, char **set_aside,
                    struct error *err)
{
    if (!check_format(backup, err) || !folder_make(data_dir, PRIVATE_FOLDER, err)) {
        return false;
    }
    AUTO_CLOSE int data = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (data < 0) {
        return error_system(err, errno, "cannot open %s", data_dir);
    }
    if (!check_stopped(data_dir, data, err) || !(may_replace || check_unused(data_dir, err))) {
        return false;
    }
    AUTO_FREE char *stage = text_format("%s/restoring-XXXXXX", data_dir);
    if (mkdtemp(stage) == NULL) {
        return error_system(err, errno, "cannot make a folder in %s", data_dir);
    }
    bool restored = stage_files(backup, stage, err) && check_movable(data_dir, data, stage, err) &&
                    sync_folder(stage, err);
    for (size_t i = 0; restored && i < COUNT_OF(parts); i++) {
        restored = install(data_dir, stage, parts[i], set_aside, err);
    }
    report_progress_clear();
    struct error ignored;
    folder_remove(stage, &ignored);
    return restored && sync_folder(data_dir, err);
}
