#include "walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "disk.h"
#include "globs.h"
#include "path.h"

enum {
    /* Sorting needs all of one folder's names at once. This is room for about a million. */
    FOLDER_NAMES_MAX = 32 * MIB,
};

struct level {
    struct level *above;
    char *name;
    uint64_t depth;
    struct buffer records; /* for each entry: its DT_ type as one byte, its name, and a NUL */
    const char **sorted;
    size_t count;
    size_t next;
};

struct walk {
    char *root;
    uint64_t max_depth;
    struct texts globs;
    struct level *level;
    char *name; /* of the last entry met */
    char *path;
    bool enter; /* that entry is a folder to read next */
};

static int compare_records(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left + 1, *(const char *const *)right + 1);
}

static void sort_records(struct level *level)
{
    level->sorted = NEW_ARRAY(const char *, level->count + 1);
    const char *record = (const char *)level->records.data;
    for (size_t i = 0; i < level->count; i++) {
        level->sorted[i] = record;
        record += 1 + strlen(record + 1) + 1;
    }
    qsort(level->sorted, level->count, sizeof(*level->sorted), compare_records);
}

static uint8_t type_of(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        return IFTODT(status.st_mode);
    }
    return entry->d_type;
}

static bool read_records(struct level *level, const char *path, struct error *err)
{
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return errno == ENOENT || errno == ENOTDIR || path_error(err, errno, "list", path);
    }
    const struct dirent *entry = NULL;
    while (level->records.size <= FOLDER_NAMES_MAX && (entry = readdir(folder)) != NULL) {
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")) {
            uint8_t type = type_of(folder, entry);
            buffer_append(&level->records, BYTES_OF(&type, 1));
            buffer_append(&level->records, BYTES_OF(entry->d_name, strlen(entry->d_name) + 1));
            level->count++;
        }
    }
    closedir(folder);
    return entry == NULL || path_unfit(err, path, "a directory with too many entries to list");
}

static bool descend(struct walk *walk, struct error *err)
{
    struct level *level = NEW(struct level);
    level->above = walk->level;
    level->name = text_copy(walk->name);
    level->depth = level->above == NULL ? 1 : level->above->depth + 1;
    walk->level = level;
    walk->enter = false;
    bool succeeded = read_records(level, walk->path, err);
    sort_records(level);
    return succeeded;
}

static void ascend(struct walk *walk)
{
    struct level *level = walk->level;
    walk->level = level->above;
    buffer_free(&level->records);
    free(level->sorted);
    free(level->name);
    free(level);
}

struct walk *walk_open(const char *folder, uint64_t depth, struct texts globs, struct error *err)
{
    if (!globs_check(globs, err) || !disk_check_folder(folder, err)) {
        return NULL;
    }
    struct walk *walk = NEW(struct walk);
    walk->root = text_copy(folder);
    walk->max_depth = depth;
    walk->globs = globs;
    walk->name = text_copy("");
    walk->path = text_copy(folder);
    walk->enter = true;
    return walk;
}

/* Moves to the level's next entry, and returns whether it is one to report. */
static bool visit(struct walk *walk, struct walk_item *item)
{
    struct level *level = walk->level;
    const char *record = level->sorted[level->next++];
    free(walk->name);
    free(walk->path);
    walk->name = path_join(level->name, record + 1);
    walk->path = path_join(walk->root, walk->name);
    *item = (struct walk_item){walk->path, walk->name, .is_folder = record[0] == DT_DIR};

    enum glob_verdict verdict =
        walk->globs.count == 0 ? GLOB_MATCH : globs_match(walk->globs, walk->name);
    walk->enter = item->is_folder && verdict != GLOB_MISS && level->depth != walk->max_depth;
    return verdict == GLOB_MATCH;
}

bool walk_next(struct walk *walk, struct walk_item *item, struct error *err)
{
    for (;;) {
        if (walk->enter && !descend(walk, err)) {
            return false;
        }
        while (walk->level != NULL && walk->level->next == walk->level->count) {
            ascend(walk);
        }
        if (walk->level == NULL) {
            *item = (struct walk_item){0};
            return true;
        }
        if (visit(walk, item)) {
            return true;
        }
    }
}

void walk_skip(struct walk *walk)
{
    walk->enter = false;
}

void walk_close(struct walk *walk)
{
    if (walk == NULL) {
        return;
    }
    while (walk->level != NULL) {
        ascend(walk);
    }
    free(walk->root);
    free(walk->name);
    free(walk->path);
    free(walk);
}
