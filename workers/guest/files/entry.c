#include "entry.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "disk.h"
#include "metadata.h"
#include "path.h"

enum {
    TABLE_LINE_MAX = 16 * KIB,
    MS_PER_SECOND = 1000,
    NS_PER_MS = 1000 * 1000,
};

/* Returns a name that lies in `line`, or NULL. */
typedef const char *(*find_name_fn)(FILE *table, unsigned id, char *line);

static const char *find_user(FILE *table, unsigned id, char *line)
{
    struct passwd entry;
    struct passwd *found = NULL;
    while (fgetpwent_r(table, &entry, line, TABLE_LINE_MAX, &found) == 0) {
        if (entry.pw_uid == id) {
            return entry.pw_name;
        }
    }
    return NULL;
}

static const char *find_group(FILE *table, unsigned id, char *line)
{
    struct group entry;
    struct group *found = NULL;
    while (fgetgrent_r(table, &entry, line, TABLE_LINE_MAX, &found) == 0) {
        if (entry.gr_gid == id) {
            return entry.gr_name;
        }
    }
    return NULL;
}

static const char *name_of(unsigned id, struct map *known, const char *table_path,
                           find_name_fn find)
{
    char number[sizeof("4294967295")];
    snprintf(number, sizeof(number), "%u", id);
    if (map_get(known, number) != NULL) {
        return map_get(known, number);
    }
    char *name = NEW_ARRAY(char, LABEL_MAX + 1);
    text_store(name, LABEL_MAX + 1, number);
    struct stat status;
    struct error ignored;
    int fd = disk_open_regular(table_path, O_RDONLY, &status, &ignored);
    if (fd >= 0) {
        FILE *table = fdopen(fd, "r");
        char line[TABLE_LINE_MAX];
        const char *found = find(table, id, line);
        if (found != NULL) {
            text_store(name, LABEL_MAX + 1, found);
        }
        fclose(table);
    }
    map_put(known, number, name);
    return name;
}

static void forget_names(struct map *known)
{
    MAP_FOREACH(char, name, known) {
        free(name);
    }
    map_clear(known);
}

void owner_names_free(struct owner_names *names)
{
    forget_names(&names->users);
    forget_names(&names->groups);
}

static enum file_type type_of(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return FILE_REGULAR;
    case S_IFDIR:
        return FILE_FOLDER;
    case S_IFLNK:
        return FILE_SYMLINK;
    default:
        return FILE_OTHER;
    }
}

uint64_t entry_modified_at(const struct stat *status)
{
    if (status->st_mtim.tv_sec < 0) {
        return 0;
    }
    return (uint64_t)status->st_mtim.tv_sec * MS_PER_SECOND +
           (uint64_t)status->st_mtim.tv_nsec / NS_PER_MS;
}

struct link {
    char text[GUEST_PATH_MAX];
    char target[GUEST_PATH_MAX];
};

static void describe_link(struct file_entry *entry, struct link *link)
{
    ssize_t size = readlink(entry->path, link->text, sizeof(link->text) - 1);
    link->text[size < 0 ? 0 : size] = '\0';
    if (realpath(entry->path, link->target) == NULL) {
        AUTO_FREE char *parent = path_parent(entry->path);
        AUTO_FREE char *joined = path_join(link->text[0] == '/' ? "" : parent, link->text);
        AUTO_FREE char *clean = path_clean(joined);
        text_store(link->target, sizeof(link->target), clean);
    }
    entry->link_text = link->text;
    entry->target_path = link->target;

    struct stat target;
    if (stat(entry->path, &target) == 0) {
        entry->target_type = type_of(target.st_mode);
        entry->target_mode = target.st_mode & MODE_BITS;
    }
}

struct file_entry *entry_describe(const char *path, struct owner_names *names, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        /* Nothing exists below a file. */
        path_error(err, errno == ENOTDIR ? ENOENT : errno, "find", path);
        return NULL;
    }
    struct metadata metadata;
    metadata_read(path, &metadata);
    struct file_entry entry = {
        .path = path,
        .type = type_of(status.st_mode),
        .size = (uint64_t)status.st_size,
        .mode = status.st_mode & MODE_BITS,
        .modified_at = entry_modified_at(&status),
        .uid = status.st_uid,
        .gid = status.st_gid,
        .owner = name_of(status.st_uid, &names->users, "/etc/passwd", find_user),
        .group = name_of(status.st_gid, &names->groups, "/etc/group", find_group),
        .link_count = status.st_nlink,
        .metadata = metadata.list,
    };
    struct link link;
    if (entry.type == FILE_SYMLINK) {
        describe_link(&entry, &link);
    }
    return MESSAGE_COPY(file_entry, &entry);
}

bool entry_reply(struct job *job, const char *path, struct error *err)
{
    struct owner_names names = {0};
    AUTO_FREE struct file_entry *entry = entry_describe(path, &names, err);
    owner_names_free(&names);
    if (entry == NULL) {
        return false;
    }
    outbox_add(&job->parts, PART_REPLY, file_entry_type(), entry);
    job->finished = true;
    return true;
}
