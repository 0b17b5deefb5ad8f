/* inotify watches single folders, so a tree needs a watch on each. A new folder may fill before its
 * watch is in place, so it is searched once it is, and what is found is announced. The kernel may
 * report some of that too, and such echoes are dropped.
 *
 * The agent's own writes arrive as a draft that is renamed into place. They are reported as what
 * they mean: the file was created if it is new, and then modified. */
#include "notifier.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "draft.h"
#include "entry.h"
#include "globs.h"
#include "path.h"
#include "walk.h"

#define WATCHED_CHANGES                                                                        \
    (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_DELETE_SELF | IN_MOVE | IN_MOVE_SELF | \
     IN_EXCL_UNLINK | IN_ONLYDIR)

enum {
    READ_SIZE = 16 * KIB,
    COLLECTED_MAX = 4 * MIB,
};

struct folder {
    int watch;
    char *name; /* relative to the root, which is "" */
};

struct notifier {
    int fd;
    char *root;
    const char *only_name; /* when one file is watched, by way of its folder */
    const struct watch_request *request;
    struct map folders;   /* by watch number */
    struct map announced; /* names that a search found, while an echo may still come */
    uint32_t draft_cookie;
    bool draft_is_new;

    /* During a collection. */
    struct outbox *events;
    struct owner_names owners;
    bool lost_events;
};

struct watch_key {
    char text[sizeof("-2147483648")];
};

static struct watch_key key_of(int watch)
{
    struct watch_key key;
    snprintf(key.text, sizeof(key.text), "%d", watch);
    return key;
}

static void forget_folder(struct notifier *notifier, int watch)
{
    AUTO_FREE struct folder *folder = map_remove(&notifier->folders, key_of(watch).text);
    if (folder != NULL) {
        free(folder->name);
    }
}

static bool watch_folder(struct notifier *notifier, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(notifier->root, name);
    uint32_t changes = WATCHED_CHANGES | (text_is_empty(name) ? 0 : IN_DONT_FOLLOW);
    int watch = inotify_add_watch(notifier->fd, path, changes);
    if (watch < 0 && errno == ENOSPC) {
        return error_set(err, ERR_QUOTA,
                         "too many directories to watch: raise fs.inotify.max_user_watches");
    }
    if (watch < 0) {
        return path_error(err, errno, "watch", path);
    }
    forget_folder(notifier, watch);
    struct folder *folder = NEW(struct folder);
    *folder = (struct folder){watch, text_copy(name)};
    map_put(&notifier->folders, key_of(watch).text, folder);
    return true;
}

static void unwatch_tree(struct notifier *notifier, const char *name)
{
    MAP_FOREACH(struct folder, folder, &notifier->folders) {
        if (path_is_within(folder->name, name)) {
            inotify_rm_watch(notifier->fd, folder->watch);
            forget_folder(notifier, folder->watch);
        }
    }
}

static bool is_hidden(const struct notifier *notifier, const char *name)
{
    return text_after(path_last_name(name), DRAFT_PREFIX) != NULL ||
           globs_match(notifier->request->excluded_globs, name) == GLOB_MATCH;
}

static void report(struct notifier *notifier, enum file_change change, const char *name)
{
    AUTO_FREE char *path = path_join(notifier->root, name);
    if (outbox_size(notifier->events) > COLLECTED_MAX || strlen(path) > GUEST_PATH_MAX) {
        notifier->lost_events = true;
        return;
    }
    struct file_event event = {change, text_is_empty(name) ? "." : name, .path = path};
    AUTO_FREE struct file_entry *entry = NULL;
    if (notifier->request->with_entries && change != FILE_REMOVED && change != FILE_RENAMED) {
        struct error gone;
        entry = entry_describe(path, &notifier->owners, &gone);
    }
    if (entry != NULL) {
        event.entry = *entry;
    }
    outbox_add(notifier->events, PART_EVENT, file_event_type(), &event);
}

static void announce(struct notifier *notifier, const char *name, const char *path)
{
    if (notifier->lost_events || map_get(&notifier->announced, name) != NULL) {
        return;
    }
    map_put(&notifier->announced, name, notifier);
    report(notifier, FILE_CREATED, name);
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        report(notifier, FILE_MODIFIED, name);
    }
}

static bool watch_below(struct notifier *notifier, const char *top, struct error *err)
{
    AUTO_FREE char *path = path_join(notifier->root, top);
    struct walk *walk = walk_open(path, 0, (struct texts){0}, err);
    struct walk_item item;
    bool succeeded = walk != NULL;
    while (succeeded && (succeeded = walk_next(walk, &item, err)) && item.path != NULL) {
        AUTO_FREE char *name = path_join(top, item.name);
        if (is_hidden(notifier, name)) {
            walk_skip(walk);
            continue;
        }
        if (notifier->events != NULL) {
            announce(notifier, name, item.path);
        }
        if (item.is_folder && !watch_folder(notifier, name, err)) {
            /* One folder that has gone, or shuts out root, must not spoil the rest. */
            walk_skip(walk);
            succeeded = err->code != ERR_QUOTA;
        }
    }
    walk_close(walk);
    return succeeded;
}

static void on_arrival(struct notifier *notifier, const struct inotify_event *event,
                       const char *name)
{
    bool is_echo = map_remove(&notifier->announced, name) != NULL;
    bool is_folder = (event->mask & IN_ISDIR) != 0;
    bool was_draft = (event->mask & IN_MOVED_TO) != 0 && event->cookie == notifier->draft_cookie;
    if (!is_echo && (!was_draft || notifier->draft_is_new)) {
        report(notifier, FILE_CREATED, name);
    }
    if (was_draft && !is_folder) {
        report(notifier, FILE_MODIFIED, name);
    }
    struct error err;
    if (is_folder && notifier->request->recursive && notifier->only_name == NULL &&
        !(watch_folder(notifier, name, &err) && watch_below(notifier, name, &err)) &&
        err.code != ERR_NO_PATH) {
        notifier->lost_events = true;
    }
}

static void on_departure(struct notifier *notifier, const struct inotify_event *event,
                         const char *name)
{
    bool moved = (event->mask & IN_MOVED_FROM) != 0;
    map_remove(&notifier->announced, name);
    report(notifier, moved ? FILE_RENAMED : FILE_REMOVED, name);
    if (moved && (event->mask & IN_ISDIR) != 0) {
        unwatch_tree(notifier, name);
    }
}

/* The kernel calls a file that has no name yet "#" and its inode's number. */
static bool is_nameless(const struct notifier *notifier, const char *name)
{
    const char *digits = text_after(path_last_name(name), "#");
    uint64_t inode = 0;
    if (digits == NULL || !text_to_number(digits, UINT64_MAX, &inode)) {
        return false;
    }
    AUTO_FREE char *path = path_join(notifier->root, name);
    return access(path, F_OK) != 0;
}

static void on_entry_event(struct notifier *notifier, const struct inotify_event *event,
                           const struct folder *folder)
{
    if ((event->mask & IN_MOVED_FROM) != 0 && text_after(event->name, DRAFT_PREFIX) != NULL) {
        notifier->draft_cookie = event->cookie;
        notifier->draft_is_new = text_after(event->name, DRAFT_NEW_PREFIX) != NULL;
    }
    AUTO_FREE char *name = path_join(folder->name, event->name);
    if (is_hidden(notifier, name) ||
        (notifier->only_name != NULL && !text_equal(name, notifier->only_name))) {
        return;
    }
    if ((event->mask & (IN_CREATE | IN_MOVED_TO)) != 0) {
        on_arrival(notifier, event, name);
    } else if ((event->mask & (IN_DELETE | IN_MOVED_FROM)) != 0) {
        on_departure(notifier, event, name);
    } else if (!is_nameless(notifier, name)) {
        report(notifier, (event->mask & IN_MODIFY) != 0 ? FILE_MODIFIED : FILE_CHMOD, name);
    }
}

static void on_event(struct notifier *notifier, const struct inotify_event *event)
{
    const struct folder *folder = map_get(&notifier->folders, key_of(event->wd).text);
    if ((event->mask & IN_Q_OVERFLOW) != 0) {
        notifier->lost_events = true;
    } else if ((event->mask & IN_IGNORED) != 0) {
        forget_folder(notifier, event->wd);
    } else if (folder != NULL && event->len > 0) {
        on_entry_event(notifier, event, folder);
    } else if (folder != NULL && text_is_empty(folder->name) && (event->mask & IN_ATTRIB) == 0) {
        /* Of any other folder, its parent's watch tells. */
        report(notifier, (event->mask & IN_MOVE_SELF) != 0 ? FILE_RENAMED : FILE_REMOVED, "");
    }
}

static ssize_t bytes_waiting(const struct notifier *notifier)
{
    int size = 0;
    return ioctl(notifier->fd, FIONREAD, &size) == 0 ? size : 0;
}

void notifier_collect(struct notifier *notifier, struct outbox *events)
{
    alignas(struct inotify_event) char input[READ_SIZE];
    notifier->events = events;
    notifier->lost_events = false;
    ssize_t got = 0;
    for (ssize_t left = bytes_waiting(notifier);
         left > 0 && (got = read(notifier->fd, input, sizeof(input))) > 0; left -= got) {
        for (const char *next = input; next < input + got;) {
            const struct inotify_event *event = (const struct inotify_event *)next;
            on_event(notifier, event);
            next += sizeof(*event) + event->len;
        }
    }
    notifier->events = NULL;
    owner_names_free(&notifier->owners);
    if (bytes_waiting(notifier) == 0 || map_count(&notifier->announced) > CHANGE_LOG_FILES_MAX) {
        map_clear(&notifier->announced);
    }
    if (notifier->lost_events) {
        /* Among them may be the birth of a folder. */
        struct error ignored;
        if (notifier->request->recursive && notifier->only_name == NULL) {
            watch_below(notifier, "", &ignored);
        }
        struct file_event event = {FILE_EVENTS_LOST, ".", .path = notifier->root};
        outbox_add(events, PART_EVENT, file_event_type(), &event);
    }
}

/* inotify sees only the changes that are made through this kernel. */
static bool is_network_mount(const char *path)
{
    struct statfs mount;
    return statfs(path, &mount) == 0 &&
           (mount.f_type == FUSE_SUPER_MAGIC || mount.f_type == NFS_SUPER_MAGIC ||
            mount.f_type == CIFS_SUPER_MAGIC || mount.f_type == SMB2_SUPER_MAGIC ||
            mount.f_type == V9FS_MAGIC);
}

static bool arm(struct notifier *notifier, const char *path, struct error *err)
{
    const struct watch_request *request = notifier->request;
    struct stat status;
    if (notifier->fd < 0 || stat(path, &status) != 0) {
        return path_error(err, errno, "watch", path);
    }
    if (!request->allow_network && is_network_mount(path)) {
        return path_unfit(err, path, "on a network mount, whose changes may go unseen");
    }
    if (S_ISDIR(status.st_mode)) {
        notifier->root = text_copy(path);
        return watch_folder(notifier, "", err) &&
               (!request->recursive || watch_below(notifier, "", err));
    }
    if (!request->allow_file) {
        return path_unfit(err, path, "not a directory");
    }
    notifier->root = path_parent(path);
    notifier->only_name = path_last_name(path);
    return watch_folder(notifier, "", err);
}

struct notifier *notifier_open(const char *path, const struct watch_request *request,
                               struct error *err)
{
    struct notifier *notifier = NEW(struct notifier);
    notifier->request = request;
    notifier->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (!arm(notifier, path, err)) {
        notifier_close(notifier);
        return NULL;
    }
    return notifier;
}

int notifier_descriptor(const struct notifier *notifier)
{
    return notifier->fd;
}

void notifier_close(struct notifier *notifier)
{
    if (notifier == NULL) {
        return;
    }
    MAP_FOREACH(struct folder, folder, &notifier->folders) {
        forget_folder(notifier, folder->watch);
    }
    map_clear(&notifier->announced);
    descriptor_release(&notifier->fd);
    free(notifier->root);
    free(notifier);
}
