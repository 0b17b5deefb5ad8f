#include "unpack.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/path.h"
#include "member.h"

#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_NAME ".wh..wh..opq"

struct unpacking {
    struct tar_file *tar;
    const char *folder;
    bool is_layer;
    /* What this layer has made, and the folders above that. Its own whiteouts spare these. */
    struct map own;
};

static void note_own(struct unpacking *unpacking, const char *path)
{
    if (map_get(&unpacking->own, path) == NULL) {
        map_put(&unpacking->own, path, unpacking);
        AUTO_FREE char *parent = path_parent(path);
        note_own(unpacking, parent);
    }
}

static bool hide_contents(struct unpacking *unpacking, const char *folder, struct error *err);

static bool hide(struct unpacking *unpacking, const char *path, struct error *err)
{
    if (map_get(&unpacking->own, path) == NULL) {
        return member_remove(path, err);
    }
    struct stat status;
    return lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
           hide_contents(unpacking, path, err);
}

static bool is_plain_name(const char *name)
{
    return !text_is_one_of(name, (const char *[]){"", ".", "..", NULL});
}

static bool hide_contents(struct unpacking *unpacking, const char *folder, struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, NULL);
    bool hidden = true;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = path_join(folder, entries[i]->d_name);
        hidden = hidden && (!is_plain_name(entries[i]->d_name) || hide(unpacking, path, err));
        free(entries[i]);
    }
    return hidden;
}

static bool obey_whiteout(struct unpacking *unpacking, const char *path, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);
    const char *name = path_last_name(path);
    if (text_equal(name, OPAQUE_NAME)) {
        return hide_contents(unpacking, folder, err);
    }
    name += strlen(WHITEOUT_PREFIX);
    AUTO_FREE char *hidden = path_join(folder, name);
    return is_plain_name(name) ? hide(unpacking, hidden, err)
                               : path_unfit(err, path, "a whiteout that names no file");
}

static char *place_of(const struct unpacking *unpacking, const char *name)
{
    AUTO_FREE char *inside = path_clean(name == NULL ? "" : name);
    return path_join(unpacking->folder, inside + 1);
}

static bool unpack_member(struct unpacking *unpacking, struct archive_entry *header,
                          struct error *err)
{
    AUTO_FREE char *path = place_of(unpacking, archive_entry_pathname(header));
    if (text_equal(path, unpacking->folder)) {
        return true;
    }
    if (unpacking->is_layer) {
        if (text_after(path_last_name(path), WHITEOUT_PREFIX) != NULL) {
            return obey_whiteout(unpacking, path, err);
        }
        note_own(unpacking, path);
    }
    if (archive_entry_hardlink(header) != NULL) {
        AUTO_FREE char *other_name = place_of(unpacking, archive_entry_hardlink(header));
        archive_entry_copy_hardlink(header, other_name);
    }
    AUTO_CLOSE int fd = -1;
    return member_make(path, header, &fd, err) &&
           (fd < 0 || tar_write_content(unpacking->tar, fd, err)) &&
           member_finish(path, header, err);
}

bool unpack_tar(struct tar_file *tar, const char *folder, bool is_layer, struct error *err)
{
    struct unpacking unpacking = {.tar = tar, .folder = folder, .is_layer = is_layer};
    struct archive_entry *header = NULL;
    bool is_sound = tar_next(tar, &header, err);
    while (is_sound && header != NULL) {
        is_sound = unpack_member(&unpacking, header, err) && tar_next(tar, &header, err);
    }
    map_clear(&unpacking.own);
    return is_sound;
}
