#include "tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "terminal/report.h"

enum {
    READ_SIZE = 256 * KIB,
};

struct packer {
    struct archive *archive;
    struct archive_entry *entry;
    uint8_t *chunk;
    const struct ignore_rules *rules;
    tar_sink_fn sink;
    void *context;
    bool failed;
    struct error *err;
};

static la_ssize_t push(struct archive *archive, void *context, const void *data, size_t size)
{
    struct packer *packer = context;
    packer->failed =
        packer->failed || !packer->sink(packer->context, BYTES_OF(data, size), packer->err);
    return packer->failed ? ARCHIVE_FATAL : (la_ssize_t)size;
}

/* `result` is libarchive's. */
static bool check(const struct packer *packer, la_ssize_t result)
{
    if (result >= ARCHIVE_OK || packer->failed) {
        return !packer->failed;
    }
    return error_set(packer->err, ERR_INVALID, "cannot pack: %s",
                     archive_error_string(packer->archive));
}

static bool pack_content(const struct packer *packer, const FTSENT *file)
{
    AUTO_CLOSE int fd = open(file->fts_accpath, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        return error_system(packer->err, errno, "cannot open %s", file->fts_path);
    }
    for (size_t left = (size_t)file->fts_statp->st_size; left > 0;) {
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, packer->chunk, MIN(left, READ_SIZE)));
        if (size < 0) {
            return error_system(packer->err, errno, "cannot read %s", file->fts_path);
        }
        if (size == 0) {
            return error_set(packer->err, ERR_CONFLICT, "%s shrank meanwhile", file->fts_path);
        }
        if (!check(packer, archive_write_data(packer->archive, packer->chunk, (size_t)size))) {
            return false;
        }
        left -= (size_t)size;
    }
    return true;
}

static bool pack_entry(const struct packer *packer, const FTSENT *file, const char *name)
{
    const struct stat *status = file->fts_statp;
    struct archive_entry *entry = archive_entry_clear(packer->entry);
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, status->st_mode & (S_IFMT | ACCESSPERMS));
    archive_entry_set_mtime(entry, MAX(status->st_mtime, 0), 0);
    archive_entry_set_size(entry, S_ISREG(status->st_mode) ? status->st_size : 0);
    if (S_ISLNK(status->st_mode)) {
        char target[PATH_MAX + 1] = {0};
        if (readlink(file->fts_accpath, target, PATH_MAX) < 0) {
            return error_system(packer->err, errno, "cannot read %s", file->fts_path);
        }
        archive_entry_copy_symlink(entry, target);
    }
    return check(packer, archive_write_header(packer->archive, entry)) &&
           (!S_ISREG(status->st_mode) || pack_content(packer, file));
}

static bool visit(const struct packer *packer, const FTSENT *file, size_t root_length)
{
    const char *name = file->fts_path + root_length;
    switch (file->fts_info) {
    case FTS_DP:
        return true;
    case FTS_D:
    case FTS_F:
    case FTS_SL:
        return file->fts_level == FTS_ROOTLEVEL ||
               pack_entry(packer, file, name + strspn(name, "/"));
    case FTS_DEFAULT:
        report_note("left out %s, which is a device, a pipe or a socket", file->fts_path);
        return true;
    default:
        return error_system(packer->err, file->fts_info == FTS_DC ? ELOOP : file->fts_errno,
                            "cannot read %s", file->fts_path);
    }
}

static bool is_left_out(const struct packer *packer, FTS *tree, FTSENT *file, const char *name)
{
    if (packer->rules->count == 0 || !ignore_excludes(packer->rules, name)) {
        return false;
    }
    if (file->fts_info == FTS_D && !ignore_may_spare_inside(packer->rules, name)) {
        fts_set(tree, file, FTS_SKIP);
    }
    return true;
}

/* So that the same files make the same archive. */
static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

static bool pack_tree(const struct packer *packer, const char *folder)
{
    AUTO_FREE char *root = text_copy(folder);
    FTS *tree =
        fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (tree == NULL) {
        return error_system(packer->err, errno, "cannot read %s", folder);
    }
    bool packed = true;
    for (FTSENT *file; packed && (file = fts_read(tree)) != NULL;) {
        packed = is_left_out(packer, tree, file, file->fts_path + strlen(root)) ||
                 visit(packer, file, strlen(root));
    }
    packed = packed && (errno == 0 || error_system(packer->err, errno, "cannot read %s", folder));
    fts_close(tree);
    return packed;
}

bool tar_pack(const char *folder, tar_sink_fn sink, void *context, struct error *err)
{
    return tar_pack_except(folder, &(struct ignore_rules){0}, sink, context, err);
}

bool tar_pack_except(const char *folder, const struct ignore_rules *rules, tar_sink_fn sink,
                     void *context, struct error *err)
{
    AUTO_FREE uint8_t *chunk = NEW_ARRAY(uint8_t, READ_SIZE);
    struct packer packer = {
        .archive = archive_write_new(),
        .entry = archive_entry_new(),
        .chunk = chunk,
        .rules = rules,
        .sink = sink,
        .context = context,
        .err = err,
    };
    archive_write_set_format_gnutar(packer.archive); /* names stay bytes, in any encoding */
    archive_write_set_bytes_per_block(packer.archive, 0);
    bool packed = check(&packer, archive_write_open(packer.archive, &packer, NULL, push, NULL)) &&
                  pack_tree(&packer, folder) && check(&packer, archive_write_close(packer.archive));
    packer.failed = !packed; /* or freeing would pad a half-written file, and end the archive */
    archive_write_free(packer.archive);
    archive_entry_free(packer.entry);
    return packed;
}
