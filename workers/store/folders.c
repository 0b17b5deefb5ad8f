#include "folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <uv.h>

#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"

enum {
    /* A worker that has just been killed holds its lock for a moment longer. */
    LOCK_ATTEMPTS = 100,
    LOCK_INTERVAL_MS = 20,
    /* The pause before another try at a removal doubles up to the last, and then it is left. */
    REMOVAL_PAUSE_FIRST_MS = 500,
    REMOVAL_PAUSE_LAST_MS = 3600 * 1000,
};

struct folders folders;

static char *make_absolute(const char *path, struct error *err)
{
    if (!folder_make(path, 0700, err)) {
        return NULL;
    }
    char *absolute = realpath(path, NULL);
    if (absolute == NULL) {
        error_system(err, errno, "cannot resolve %s", path);
    }
    return absolute;
}

static bool lock_state(struct error *err)
{
    AUTO_FREE char *path = text_format("%s/lock", folders.state);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
            descriptor_take(&fd);
            return true;
        }
        if (errno != EWOULDBLOCK) {
            return error_system(err, errno, "cannot lock %s", path);
        }
        uv_sleep(LOCK_INTERVAL_MS);
    }
    return error_set(err, ERR_BUSY, "another worker is using the state directory %s",
                     folders.state);
}

bool folders_open_state(struct error *err)
{
    if (text_is_empty(settings.state_dir)) {
        return error_invalid(err, "state_dir", "--state-dir is required");
    }
    folders.state = make_absolute(settings.state_dir, err);
    if (folders.state == NULL || !lock_state(err)) {
        return false;
    }
    folders.vms = text_format("%s/vms", folders.state);
    return folder_make(folders.vms, 0700, err);
}

static bool open_cache(struct error *err)
{
    const char *home = getenv("HOME");
    if (text_is_empty(settings.cache) && text_is_empty(home)) {
        return error_invalid(err, "cache", "--cache is required when HOME is not set");
    }
    AUTO_FREE char *path = text_is_empty(settings.cache) ? text_format("%s/.cache/warren", home)
                                                         : text_copy(settings.cache);
    folders.cache = make_absolute(path, err);
    if (folders.cache == NULL) {
        return false;
    }
    folders.boots = text_format("%s/boots", folders.cache);
    return folder_make(folders.boots, 0700, err);
}

bool folders_open(struct error *err)
{
    AUTO_FREE char *executable = realpath("/proc/self/exe", NULL);
    if (executable == NULL) {
        return error_system(err, errno, "cannot find this program's own file");
    }
    folders.installation = text_copy(dirname(dirname(executable)));
    return folders_open_state(err) && open_cache(err);
}

bool folder_visit(const char *folder, entry_fn visit, void *context, struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        return errno == ENOENT || error_system(err, errno, "cannot list %s", folder);
    }
    bool going = true;
    for (int i = 0; i < count; i++) {
        if (going && entries[i]->d_name[0] != '.') {
            going = visit(context, entries[i]->d_name, err);
        }
        free(entries[i]);
    }
    free(entries);
    return going;
}

/* Trees go one at a time, so that a wave of deletions leaves the thread pool to starts. */
struct discarded {
    TAILQ_ENTRY(discarded) link;
    char *path;
    release_fn release;
    struct timer *retry;
    uint64_t pause_ms;
};

static TAILQ_HEAD(, discarded) discards = TAILQ_HEAD_INITIALIZER(discards);

static bool remove_discarded(void *context, struct error *err)
{
    const struct discarded *tree = context;
    return (tree->release == NULL || tree->release(tree->path, err)) &&
           folder_remove(tree->path, err);
}

static void on_removed(void *context, const struct error *err);

static void enqueue(void *context)
{
    struct discarded *tree = context;
    TAILQ_INSERT_TAIL(&discards, tree, link);
    if (TAILQ_FIRST(&discards) == tree) {
        work_run(remove_discarded, on_removed, tree);
    }
}

static void on_removed(void *context, const struct error *err)
{
    struct discarded *tree = context;
    if (err != NULL) {
        log_warn("%s", err->message);
    }
    TAILQ_REMOVE(&discards, tree, link);
    if (!TAILQ_EMPTY(&discards)) {
        work_run(remove_discarded, on_removed, TAILQ_FIRST(&discards));
    }
    if (err != NULL && tree->pause_ms <= REMOVAL_PAUSE_LAST_MS) {
        timer_start(tree->retry, tree->pause_ms);
        tree->pause_ms *= 2;
        return;
    }
    timer_free(tree->retry);
    free(tree->path);
    free(tree);
}

void folder_discard(char *path)
{
    folder_discard_after(path, NULL);
}

void folder_discard_after(char *path, release_fn release)
{
    struct discarded *tree = NEW(struct discarded);
    tree->path = path;
    tree->release = release;
    tree->retry = timer_new(enqueue, tree);
    tree->pause_ms = REMOVAL_PAUSE_FIRST_MS;
    enqueue(tree);
}
