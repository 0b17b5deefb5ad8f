/* Sources are found inside their own jail. The copy then runs inside the destination's, and reaches
 * them by their real paths, from a current folder that has stayed behind. */
#include "copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "account.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/disk.h"
#include "files/path.h"
#include "jail.h"
#include "member.h"
#include "sources.h"
#include "stack.h"
#include "unpack.h"

#define INLINE_FOLDER "inline"

struct copying {
    const struct build_task *task;
    struct user owner;
    bool keeps_owners;
    char *destination;
    bool is_into_folder;
};

static void read_attributes(const char *source, struct archive_entry *header)
{
    static char names[XATTR_LIST_MAX];
    static char value[XATTR_SIZE_MAX];
    ssize_t size = llistxattr(source, names, sizeof(names));
    for (const char *name = names; name - names < size; name += strlen(name) + 1) {
        ssize_t value_size = lgetxattr(source, name, value, sizeof(value));
        if (value_size >= 0) {
            archive_entry_xattr_add_entry(header, name, value, (size_t)value_size);
        }
    }
}

static bool describe(const struct copying *copying, const char *source,
                     struct archive_entry *header, struct error *err)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (lstat(source, &status) != 0 ||
        (S_ISLNK(status.st_mode) && readlink(source, target, sizeof(target) - 1) < 0)) {
        return path_error(err, errno, "read", source);
    }
    archive_entry_copy_stat(header, &status);
    archive_entry_copy_symlink(header, S_ISLNK(status.st_mode) ? target : NULL);
    read_attributes(source, header);
    if (!copying->keeps_owners) {
        archive_entry_set_uid(header, copying->owner.uid);
        archive_entry_set_gid(header, copying->owner.gid);
    }
    if (!text_is_empty(copying->task->mode)) {
        archive_entry_set_perm(header, (mode_t)strtoul(copying->task->mode, NULL, 8));
    }
    return true;
}

static bool is_folder(const char *path)
{
    struct error ignored;
    return disk_check_folder(path, &ignored);
}

static bool make_copy(const char *source, const char *path, struct archive_entry *header,
                      struct error *err)
{
    AUTO_CLOSE int fd = -1;
    if (!member_make(path, header, &fd, err)) {
        return false;
    }
    AUTO_CLOSE int original = fd < 0 ? -1 : open(source, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && (original < 0 || !disk_copy(original, fd))) {
        return path_error(err, errno, "write", path);
    }
    return member_finish(path, header, err);
}

static bool copy_contents(const struct copying *copying, const char *source, const char *folder,
                          struct error *err);

/* A folder that exists keeps its owner and mode, and a link to one, such as /bin, stays a link. */
static bool copy_tree(const struct copying *copying, const char *source, const char *path,
                      struct error *err)
{
    struct archive_entry *header = archive_entry_new();
    bool copied = describe(copying, source, header, err);
    bool has_contents = copied && archive_entry_filetype(header) == AE_IFDIR;
    if (copied && !(has_contents && is_folder(path))) {
        copied = make_copy(source, path, header, err);
    }
    archive_entry_free(header);
    return copied && (!has_contents || copy_contents(copying, source, path, err));
}

static bool copy_contents(const struct copying *copying, const char *source, const char *folder,
                          struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(source, &entries, NULL, alphasort);
    bool copied = count >= 0 || path_error(err, errno, "read", source);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        if (copied && !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")) {
            AUTO_FREE char *from = path_join(source, entry->d_name);
            AUTO_FREE char *to = path_join(folder, entry->d_name);
            copied = copy_tree(copying, from, to, err);
        }
    }
    return copied;
}

static bool copy_source(const struct copying *copying, const char *name, const char *real_path,
                        struct error *err)
{
    AUTO_FREE char *source = text_format(".%s", real_path);
    const char *destination = copying->destination;
    if (is_folder(source)) {
        return disk_make_folders(destination, &copying->owner, err) &&
               copy_contents(copying, source, destination, err);
    }
    struct stat status;
    AUTO_CLOSE int file =
        copying->task->unpacks ? disk_open_regular(source, O_RDONLY, &status, err) : -1;
    if (file >= 0 && tar_recognise(file)) {
        struct tar_file tar;
        return disk_make_folders(destination, &copying->owner, err) && tar_open(&tar, file, err) &&
               unpack_tar(&tar, destination, false, err) && tar_close(&tar, err);
    }
    bool is_into = copying->is_into_folder || is_folder(destination);
    AUTO_FREE char *path = path_join(destination, is_into ? path_last_name(name) : "");
    AUTO_FREE char *parent = path_parent(path);
    return disk_make_folders(parent, &copying->owner, err) && copy_tree(copying, source, path, err);
}

static bool is_from_stage(const struct build_task *task)
{
    return text_is_empty(task->input) && !task->is_inline;
}

static bool copy_found(const struct build_task *task, const struct sources *found, int source_root,
                       struct error *err)
{
    const char *written = task->paths.items[task->paths.count - 1];
    const char *last_name = path_last_name(written);
    AUTO_FREE char *destination = account_resolve(&task->command, written, err);
    struct copying copying = {
        .task = task,
        .keeps_owners = is_from_stage(task) && text_is_empty(task->owner),
        .destination = destination,
        .is_into_folder =
            found->count > 1 || text_is_empty(last_name) || text_equal(last_name, "."),
    };
    if (destination == NULL || !account_find_owner(task->owner, &copying.owner, err)) {
        return false;
    }
    bool copied = fchdir(source_root) == 0 || error_system(err, errno, "cannot reach the sources");
    for (size_t i = 0; copied && i < found->count; i++) {
        copied = copy_source(&copying, found->items[i].name, found->items[i].real_path, err);
    }
    return copied;
}

/* Its time is fixed, so that the same text gives the same layer. */
static bool write_inline(const struct build_task *task, struct error *err)
{
    AUTO_FREE char *path = path_clean(task->paths.items[0]);
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_mode(header, AE_IFREG | NEW_FILE_MODE);
    AUTO_CLOSE int fd = -1;
    bool written =
        member_make(path, header, &fd, err) &&
        (disk_write(fd, bytes_of_text(task->content)) || path_error(err, errno, "write", path)) &&
        member_finish(path, header, err);
    archive_entry_free(header);
    return written;
}

bool copy_files(const struct build_task *task, struct error *err)
{
    const char *folder = task->is_inline ? INLINE_FOLDER : task->input;
    mkdir(INLINE_FOLDER, NEW_FOLDER_MODE);
    if (is_from_stage(task)) {
        folder = STACK_SOURCE;
        if (!stack_mount(task->source_layers, NULL, STACK_SOURCE ".upper", folder, err)) {
            return false;
        }
    }
    AUTO_CLOSE int source_root = open(folder, O_PATH | O_CLOEXEC);
    struct texts patterns = {task->paths.items, task->paths.count - 1};
    struct sources found = {0};
    bool copied = jail_enter(folder, err) && (!task->is_inline || write_inline(task, err)) &&
                  sources_find(patterns, &found, err);
    jail_leave();
    copied = copied && jail_enter(STACK_ROOT, err) && copy_found(task, &found, source_root, err);
    jail_leave();
    sources_free(&found);
    descriptor_release(&source_root);
    return copied && (!is_from_stage(task) || stack_unmount(STACK_SOURCE, err));
}
