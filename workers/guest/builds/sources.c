#include "sources.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/path.h"

static bool add(const char *path, struct sources *found)
{
    char *real = realpath(path, NULL);
    if (real != NULL) {
        found->items = memory_resize(found->items, (found->count + 1) * sizeof(struct source));
        found->items[found->count++] = (struct source){text_copy(path), real};
    }
    return real != NULL;
}

static void match(const char *folder, const char *pattern, struct sources *found)
{
    if (text_is_empty(pattern)) {
        add(folder, found);
        return;
    }
    size_t length = strcspn(pattern, "/");
    AUTO_FREE char *first = text_of_bytes(BYTES_OF(pattern, length));
    const char *rest = pattern + length + (pattern[length] == '/');
    bool spans_folders = text_equal(first, "**");
    if (spans_folders) {
        match(folder, rest, found);
    }
    AUTO_FREE struct dirent **entries = NULL;
    int count =
        spans_folders && text_is_empty(rest) ? 0 : scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")) {
            continue;
        }
        if (spans_folders ? entry->d_type == DT_DIR : fnmatch(first, entry->d_name, 0) == 0) {
            match(path, spans_folders ? pattern : rest, found);
        }
    }
}

bool sources_find(struct texts patterns, struct sources *found, struct error *err)
{
    for (size_t i = 0; i < patterns.count; i++) {
        AUTO_FREE char *pattern = path_clean(patterns.items[i]);
        if (add(pattern, found)) {
            continue;
        }
        if (strpbrk(pattern, "*?[") == NULL) {
            return path_unfit(err, patterns.items[i], "not among the files to copy from");
        }
        match("/", pattern + 1, found);
    }
    return found->count > 0 ||
           path_unfit(err, patterns.items[0], "matched by none of the files to copy from");
}

void sources_free(struct sources *found)
{
    for (size_t i = 0; i < found->count; i++) {
        free(found->items[i].name);
        free(found->items[i].real_path);
    }
    free(found->items);
}
