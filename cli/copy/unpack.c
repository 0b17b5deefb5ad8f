/* libarchive only reads here. Its own extraction would pad a file that was cut short, and give it
 * its real name.
 *
 * Each path is walked one component at a time from the destination's descriptor, never through
 * `..` or a symbolic link. So a link may point anywhere, but nothing is ever written through it. */
#include "tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "draft.h"
#include "terminal/report.h"

enum {
    PATH_IN_MESSAGE_MAX = 200, /* which leaves room for the cause */
};

struct unpacker {
    struct archive *archive;
    int root;
    tar_source_fn source;
    void *context;
    bool source_failed;
    struct error source_failure;
};

/* Where an entry belongs. */
struct spot {
    int folder;
    char *name; /* NULL for the destination itself */
};

#define AUTO_SPOT __attribute__((cleanup(spot_free))) struct spot

static void spot_free(struct spot *spot)
{
    descriptor_release(&spot->folder);
    free(spot->name);
}

int folder_enter(int parent, const char *name, unsigned mode, struct error *err)
{
    /* Its owner must be able to fill it, whatever its mode was in the sandbox. */
    if (mkdirat(parent, name, (mode & ACCESSPERMS) | S_IRWXU) != 0 && errno != EEXIST) {
        error_system(err, errno, "cannot make the folder %s", name);
        return -1;
    }
    int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 && errno == ENOTDIR) {
        error_set(err, ERR_INVALID, "%s is a file or a symbolic link here, not a folder", name);
    } else if (folder < 0) {
        error_system(err, errno, "cannot open the folder %s", name);
    }
    return folder;
}

static bool find_spot(int root, const char *path, struct spot *spot, struct error *err)
{
    if (path[0] == '/') {
        return error_set(err, ERR_PROTOCOL, "the path leads out of the destination");
    }
    if (strlen(path) > GUEST_PATH_MAX) {
        return error_set(err, ERR_PROTOCOL, "the path is too long");
    }
    spot->folder = fcntl(root, F_DUPFD_CLOEXEC, 0);
    AUTO_FREE char *components = text_copy(path);
    char *rest = components;
    for (const char *component; (component = strsep(&rest, "/")) != NULL;) {
        if (text_equal(component, "..")) {
            return error_set(err, ERR_PROTOCOL, "the path leads out of the destination");
        }
        if (text_is_empty(component) || text_equal(component, ".")) {
            continue;
        }
        if (spot->name != NULL) {
            AUTO_CLOSE int parent = spot->folder;
            AUTO_FREE char *name = TAKE(spot->name);
            spot->folder = folder_enter(parent, name, ACCESSPERMS, err);
            if (spot->folder < 0) {
                return false;
            }
        }
        spot->name = text_copy(component);
    }
    return true;
}

static bool fail_as_archive(const struct unpacker *unpacker, struct error *err)
{
    if (unpacker->source_failed) {
        *err = unpacker->source_failure;
        return false;
    }
    const char *reason = archive_error_string(unpacker->archive);
    if (archive_errno(unpacker->archive) == ENOSPC || archive_errno(unpacker->archive) == EDQUOT) {
        return error_system(err, archive_errno(unpacker->archive), "cannot write");
    }
    return error_set(err, ERR_PROTOCOL, "cannot unpack: %s", reason ? reason : "a broken archive");
}

static bool draft_file(const struct unpacker *unpacker, struct archive_entry *entry,
                       struct draft *draft, struct error *err)
{
    if (!draft_open(draft, archive_entry_perm(entry), err)) {
        return false;
    }
    if (archive_read_data_into_fd(unpacker->archive, draft->fd) != ARCHIVE_OK) {
        return fail_as_archive(unpacker, err);
    }
    if (ftruncate(draft->fd, archive_entry_size(entry)) != 0) { /* it may end in a hole */
        return error_system(err, errno, "cannot write");
    }
    struct timespec modified = {.tv_sec = archive_entry_mtime(entry)};
    futimens(draft->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, modified});
    return true;
}

static bool draft_hard_link(int root, const char *path, const struct draft *draft,
                            struct error *err)
{
    AUTO_SPOT original = {.folder = -1};
    if (!find_spot(root, path, &original, err)) {
        return false;
    }
    const char *name = original.name == NULL ? "." : original.name;
    return linkat(original.folder, name, draft->folder, draft->name.text, 0) == 0 ||
           error_system(err, errno, "cannot link to %s", path);
}

static bool draft_symbolic_link(const char *target, const struct draft *draft, struct error *err)
{
    return symlinkat(target == NULL ? "" : target, draft->folder, draft->name.text) == 0 ||
           error_system(err, errno, "cannot make the link");
}

static bool unpack_entry(const struct unpacker *unpacker, struct archive_entry *entry,
                         const char *path, struct error *err)
{
    AUTO_SPOT spot = {.folder = -1};
    if (!find_spot(unpacker->root, path, &spot, err)) {
        return false;
    }
    mode_t type = archive_entry_filetype(entry);
    if (spot.name == NULL) {
        return type == AE_IFDIR || error_set(err, ERR_PROTOCOL, "it would replace the destination");
    }
    if (type == AE_IFDIR) {
        AUTO_CLOSE int made = folder_enter(spot.folder, spot.name, archive_entry_perm(entry), err);
        return made >= 0;
    }
    AUTO_DRAFT draft = draft_in(spot.folder);
    bool drafted = false;
    if (archive_entry_hardlink(entry) != NULL) {
        drafted = draft_hard_link(unpacker->root, archive_entry_hardlink(entry), &draft, err);
    } else if (type == AE_IFLNK) {
        drafted = draft_symbolic_link(archive_entry_symlink(entry), &draft, err);
    } else if (type == AE_IFREG) {
        drafted = draft_file(unpacker, entry, &draft, err);
    } else {
        report_note("left out %s, which is a device or a pipe", path);
        return true;
    }
    return drafted && draft_commit(&draft, spot.name, err);
}

static la_ssize_t pull(struct archive *archive, void *context, const void **data)
{
    struct unpacker *unpacker = context;
    struct bytes bytes = NO_BYTES;
    unpacker->source_failed =
        unpacker->source_failed ||
        !unpacker->source(unpacker->context, &bytes, &unpacker->source_failure);
    *data = bytes.data;
    return unpacker->source_failed ? ARCHIVE_FATAL : (la_ssize_t)bytes.size;
}

static bool unpack_all(struct unpacker *unpacker, struct error *err)
{
    if (archive_read_open(unpacker->archive, unpacker, NULL, pull, NULL) != ARCHIVE_OK) {
        return fail_as_archive(unpacker, err);
    }
    for (;;) {
        struct archive_entry *entry = NULL;
        int result = archive_read_next_header(unpacker->archive, &entry);
        if (result == ARCHIVE_EOF && !unpacker->source_failed) {
            return true;
        }
        /* It warns of names beyond ASCII, and then hands over their bytes, as we want them. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN) {
            return fail_as_archive(unpacker, err);
        }
        const char *path = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
        if (!unpack_entry(unpacker, entry, path, err)) {
            return error_wrap(err, "%.*s", PATH_IN_MESSAGE_MAX, path);
        }
    }
}

bool tar_unpack(int folder, tar_source_fn source, void *context, struct error *err)
{
    struct unpacker unpacker = {
        .archive = archive_read_new(),
        .root = folder,
        .source = source,
        .context = context,
    };
    archive_read_support_format_tar(unpacker.archive);
    bool unpacked = unpack_all(&unpacker, err);
    archive_read_free(unpacker.archive);
    return unpacked;
}
