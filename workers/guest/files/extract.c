#include "extract.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "disk.h"
#include "draft.h"
#include "path.h"

enum {
    READ_SIZE = 256 * KIB,
};

struct extraction {
    struct archive *archive;
    int source;
    int root;
    const struct user *owner;
    struct unpack_reply *totals;
    uint8_t input[READ_SIZE];
};

/* One member, and where it goes. */
struct member {
    struct archive_entry *header;
    const char *path;
    int folder;
    const char *name;
};

static la_ssize_t read_source(struct archive *archive, void *context, const void **data)
{
    struct extraction *extraction = context;
    *data = extraction->input;
    return TEMP_FAILURE_RETRY(read(extraction->source, extraction->input, READ_SIZE));
}

static bool tar_error(const struct extraction *extraction, struct error *err)
{
    const char *cause = archive_error_string(extraction->archive);
    return error_set(err, ERR_INVALID, "the body is not a whole, uncompressed tar archive: %s",
                     cause == NULL ? "it is damaged" : cause);
}

static bool member_error(struct error *err, int errno_value, const char *path)
{
    if (errno_value == EXDEV) {
        return path_unfit(err, path, "outside the directory that the archive is unpacked into");
    }
    return path_error(err, errno_value, "unpack", path);
}

/* A member's name without "." and spare slashes, for free(). The folder itself is "". */
static char *clean_name(const char *name, struct error *err)
{
    AUTO_FREE char *framed = text_format("/%s/", name == NULL ? "" : name);
    if (framed[1] == '/' || strstr(framed, "/../") != NULL) {
        member_error(err, EXDEV, name == NULL ? "" : name);
        return NULL;
    }
    if (strlen(framed) > GUEST_PATH_MAX) {
        member_error(err, ENAMETOOLONG, name);
        return NULL;
    }
    AUTO_FREE char *clean = path_clean(framed);
    return text_copy(clean + 1);
}

/* Opens the folder that holds `path`, making what is missing. -1 on failure, with errno. */
static int open_parent(const struct extraction *extraction, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    int fd = disk_open_at(extraction->root, parent, O_PATH | O_DIRECTORY, RESOLVE_BENEATH);
    if (fd >= 0 || errno != ENOENT || text_equal(parent, ".")) {
        return fd;
    }
    AUTO_CLOSE int above = open_parent(extraction, parent);
    if (above < 0 ||
        !disk_make_folder_at(above, path_last_name(parent), NEW_FOLDER_MODE, extraction->owner)) {
        return -1;
    }
    return disk_open_at(extraction->root, parent, O_PATH | O_DIRECTORY, RESOLVE_BENEATH);
}

static bool write_content(struct extraction *extraction, const struct member *member, int fd,
                          struct error *err)
{
    const void *data = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    la_int64_t end = 0;
    int result = ARCHIVE_OK;
    while ((result = archive_read_data_block(extraction->archive, &data, &size, &offset)) ==
           ARCHIVE_OK) {
        /* A sparse member skips its holes. */
        if ((offset != end && lseek(fd, offset, SEEK_SET) < 0) ||
            !disk_write(fd, BYTES_OF(data, size))) {
            return member_error(err, errno, member->path);
        }
        end = offset + (la_int64_t)size;
        extraction->totals->bytes += size;
    }
    if (result != ARCHIVE_EOF) {
        return tar_error(extraction, err);
    }
    bool may_end_in_hole = archive_entry_sparse_count(member->header) > 0;
    return !may_end_in_hole || ftruncate(fd, archive_entry_size(member->header)) == 0 ||
           member_error(err, errno, member->path);
}

static bool make_file(struct extraction *extraction, const struct member *member, struct error *err)
{
    AUTO_DRAFT draft = NO_DRAFT;
    if (!draft_open(&draft, member->folder)) {
        return member_error(err, errno, member->path);
    }
    if (!write_content(extraction, member, draft.fd, err)) {
        return false;
    }
    mode_t mode = archive_entry_perm(member->header) & MODE_BITS;
    bool owned = fchown(draft.fd, extraction->owner->uid, extraction->owner->gid) == 0;
    fchmod(draft.fd, owned ? mode : mode & ACCESSPERMS);
    const struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT},
        {archive_entry_mtime(member->header), archive_entry_mtime_nsec(member->header)},
    };
    futimens(draft.fd, times);
    return draft_publish(&draft, member->folder, member->name) ||
           member_error(err, errno, member->path);
}

static bool make_folder(const struct extraction *extraction, const struct member *member,
                        struct error *err)
{
    mode_t mode = archive_entry_perm(member->header) & MODE_BITS;
    if (disk_make_folder_at(member->folder, member->name, mode, extraction->owner)) {
        return true;
    }
    if (errno != EEXIST) {
        return member_error(err, errno, member->path);
    }
    AUTO_CLOSE int existing =
        disk_open_at(extraction->root, member->path, O_PATH | O_DIRECTORY, RESOLVE_BENEATH);
    return existing >= 0 || member_error(err, errno, member->path);
}

static bool make_hard_link(const struct extraction *extraction, const struct member *member,
                           struct error *err)
{
    AUTO_FREE char *target = clean_name(archive_entry_hardlink(member->header), err);
    if (target == NULL) {
        return false;
    }
    if (text_equal(target, member->path)) {
        return true;
    }
    AUTO_CLOSE int folder = open_parent(extraction, target);
    if (folder < 0) {
        return member_error(err, errno, target);
    }
    unlinkat(member->folder, member->name, 0);
    return linkat(folder, path_last_name(target), member->folder, member->name, 0) == 0 ||
           member_error(err, errno, member->path);
}

static bool make_symlink(const struct extraction *extraction, const struct member *member,
                         struct error *err)
{
    const char *text = archive_entry_symlink(member->header);
    if (text_is_empty(text)) {
        return path_unfit(err, member->path, "a link to nothing");
    }
    unlinkat(member->folder, member->name, 0);
    const struct user *owner = extraction->owner;
    if (symlinkat(text, member->folder, member->name) != 0 ||
        (fchownat(member->folder, member->name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) != 0 &&
         errno != EPERM)) {
        return member_error(err, errno, member->path);
    }
    return true;
}

static bool extract_member(struct extraction *extraction, struct archive_entry *header,
                           struct error *err)
{
    AUTO_FREE char *path = clean_name(archive_entry_pathname(header), err);
    if (text_is_empty(path)) {
        return path != NULL;
    }
    AUTO_CLOSE int folder = open_parent(extraction, path);
    if (folder < 0) {
        return member_error(err, errno, path);
    }
    struct member member = {header, path, folder, path_last_name(path)};
    extraction->totals->entries++;
    if (archive_entry_hardlink(header) != NULL) {
        return make_hard_link(extraction, &member, err);
    }
    switch (archive_entry_filetype(header)) {
    case AE_IFREG:
        return make_file(extraction, &member, err);
    case AE_IFDIR:
        return make_folder(extraction, &member, err);
    case AE_IFLNK:
        return make_symlink(extraction, &member, err);
    default:
        return path_unfit(err, path, "not a file, a directory or a link");
    }
}

static bool extract_members(struct extraction *extraction, struct error *err)
{
    archive_read_support_format_tar(extraction->archive);
    if (archive_read_open(extraction->archive, extraction, NULL, read_source, NULL) != ARCHIVE_OK) {
        return tar_error(extraction, err);
    }
    for (;;) {
        struct archive_entry *header = NULL;
        int result = archive_read_next_header(extraction->archive, &header);
        if (result == ARCHIVE_EOF) {
            return true;
        }
        /* In the C locale a name that is not ASCII draws a warning, and keeps its bytes. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN) {
            return tar_error(extraction, err);
        }
        if (!extract_member(extraction, header, err)) {
            return false;
        }
    }
}

bool extract_tar(int source, const char *folder, const struct user *owner,
                 struct unpack_reply *totals, struct error *err)
{
    AUTO_CLOSE int root = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) {
        return path_error(err, errno, "open", folder);
    }
    AUTO_FREE struct extraction *extraction = NEW(struct extraction);
    extraction->archive = archive_read_new();
    extraction->source = source;
    extraction->root = root;
    extraction->owner = owner;
    extraction->totals = totals;
    bool succeeded = extract_members(extraction, err);
    archive_read_free(extraction->archive);

    /* Padding follows the last member. */
    const void *padding = NULL;
    while (succeeded && read_source(NULL, extraction, &padding) > 0) {
    }
    return succeeded;
}
