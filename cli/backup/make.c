#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "backup.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "copying.h"
#include "private_redis.h"
#include "terminal/report.h"
#include "up/keys.h"
#include "up/paths.h"

enum {
    PRIVATE_FILE = 0600,
    PRIVATE_FOLDER = 0700,
};

/* A backup under way. */
struct draft {
    const char *folder;
    struct buffer sums;
};

static void list_file(struct draft *draft, struct digest digest, const char *name)
{
    buffer_printf(&draft->sums, "%s  %s\n", digest.hex, name);
}

static bool add_open_file(struct draft *draft, int source, const char *name, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", draft->folder, name);
    AUTO_FREE char *parent = text_copy(path);
    struct digest digest;
    report_progress("%s", name);
    if (!folder_make(dirname(parent), PRIVATE_FOLDER, err) ||
        !copy_file(source, path, PRIVATE_FILE, &digest, err)) {
        return false;
    }
    list_file(draft, digest, name);
    return true;
}

static bool add_file(struct draft *draft, int root, const char *path, const char *name,
                     struct error *err)
{
    AUTO_CLOSE int source = open_beneath(root, path, err);
    return source >= 0 && add_open_file(draft, source, name, err);
}

static bool add_entry(struct draft *draft, const FTSENT *entry, int root, const char *path,
                      const char *under, struct error *err)
{
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS) {
        return entry->fts_errno == ENOENT ||
               error_system(err, entry->fts_errno, "cannot read %s", entry->fts_path);
    }
    /* The blob store's names with a dot are of objects that are still being written. */
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
        text_after(entry->fts_name, ".draft-") != NULL) {
        return true;
    }
    if (entry->fts_info != FTS_F || strpbrk(path, "\n\r\\") != NULL) {
        report_note("left out %s: it is not a regular file with a plain name", entry->fts_path);
        return true;
    }
    /* One that goes now was already forgotten by the Redis that was saved. */
    AUTO_CLOSE int source = open_beneath(root, path, err);
    AUTO_FREE char *name = text_format("%s/%s", under, path);
    return source < 0 ? err->code == ERR_NO_PATH : add_open_file(draft, source, name, err);
}

static bool add_tree(struct draft *draft, const char *folder, const char *under, struct error *err)
{
    AUTO_FREE char *top = realpath(folder, NULL);
    AUTO_CLOSE int root = top != NULL ? open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    FTS *walk =
        root >= 0 ? fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    if (top == NULL || walk == NULL) {
        return error_system(err, errno, "cannot read %s", folder);
    }
    bool added = true;
    for (FTSENT *entry; added && (entry = fts_read(walk)) != NULL;) {
        const char *path = entry->fts_level == 0 ? "" : entry->fts_path + strlen(top) + 1;
        added = add_entry(draft, entry, root, path, under, err);
    }
    added = added && (errno == 0 || error_system(err, errno, "cannot read %s", folder));
    fts_close(walk);
    return added;
}

/* A cluster may have been given its keys from elsewhere. */
static bool add_key(struct draft *draft, int data, const char *name, struct error *err)
{
    if (faccessat(data, name, F_OK, 0) != 0) {
        report_note("the data directory has no `%s`, so the backup has none", name);
        return true;
    }
    return add_file(draft, data, name, name, err);
}

static bool add_redis(struct draft *draft, const char *data_dir, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/redis", data_dir);
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return error_system(err, errno, "cannot read %s", folder);
    }
    AUTO_REDIS *redis = private_redis_open(data_dir, err);
    return redis != NULL && private_redis_check_in_use(redis, err) &&
           private_redis_save(redis, err) &&
           add_file(draft, fd, "dump.rdb", BACKUP_REDIS_FILE, err);
}

static bool put_file(const struct draft *draft, const char *name, struct bytes content,
                     struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", draft->folder, name);
    return file_replace(path, content, PRIVATE_FILE, err);
}

static bool seal(struct draft *draft, struct error *err)
{
    struct bytes format = bytes_of_text(BACKUP_FORMAT "\n");
    list_file(draft, digest_sha256(format), BACKUP_FORMAT_FILE);
    return put_file(draft, BACKUP_FORMAT_FILE, format, err) &&
           put_file(draft, BACKUP_SUMS_FILE, buffer_bytes(&draft->sums), err);
}

static bool fill(struct draft *draft, const char *data_dir, bool with_blobs, struct error *err)
{
    AUTO_CLOSE int data = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (data < 0) {
        return error_system(err, errno, "cannot read %s", data_dir);
    }
    AUTO_REDIS *hold = private_redis_open(data_dir, err);
    if (hold == NULL) {
        return error_wrap(err, "a backup needs a running cluster");
    }
    if (with_blobs && faccessat(data, "blobs/cluster", F_OK, 0) != 0) {
        return error_set(err, ERR_INVALID,
                         "the blob store is not in %s/blobs: give --no-blobs, and copy it yourself",
                         data_dir);
    }
    AUTO_FREE char *blobs = text_format("%s/blobs", data_dir);
    bool has_settings = text_equal(data_dir, SYSTEM_DATA_DIR);
    return private_redis_hold(hold, err) && add_redis(draft, data_dir, err) &&
           (!with_blobs || add_tree(draft, blobs, "blobs", err)) &&
           private_redis_check_hold(hold, err) && add_key(draft, data, FIRST_KEY_FILE, err) &&
           add_key(draft, data, SECRETS_KEY_FILE, err) &&
           (!has_settings || add_tree(draft, SYSTEM_SETTINGS_DIR, BACKUP_SETTINGS, err)) &&
           seal(draft, err);
}

bool backup_make(const char *data_dir, const char *backup, bool with_blobs, struct error *err)
{
    if (faccessat(AT_FDCWD, backup, F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
        return error_set(err, ERR_CONFLICT, "%s already exists", backup);
    }
    AUTO_FREE char *for_parent = text_copy(backup);
    AUTO_FREE char *for_name = text_copy(backup);
    AUTO_FREE char *folder =
        text_format("%s/%s.unfinished-XXXXXX", dirname(for_parent), basename(for_name));
    if (mkdtemp(folder) == NULL) {
        return error_system(err, errno, "cannot make %s", backup);
    }
    struct draft draft = {.folder = folder};
    bool made = fill(&draft, data_dir, with_blobs, err) && sync_folder(folder, err) &&
                (rename(folder, backup) == 0 || error_system(err, errno, "cannot make %s", backup));
    report_progress_clear();
    buffer_free(&draft.sums);
    if (!made) {
        struct error ignored;
        folder_remove(folder, &ignored);
    }
    return made && sync_folder(backup, err);
}
