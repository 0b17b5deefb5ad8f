#include "held_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/folders.h"
#include "vmm/process.h"

struct search {
    const char *folder; /* of the VMM's descriptors */
    const char *wanted;
    char *found;
};

static bool consider(void *context, const char *name, struct error *err)
{
    struct search *search = context;
    AUTO_FREE char *descriptor = text_format("%s/%s", search->folder, name);
    char target[PATH_MAX] = "";
    if (search->found == NULL && readlink(descriptor, target, sizeof(target) - 1) > 0 &&
        text_equal(target, search->wanted)) {
        search->found = TAKE(descriptor);
    }
    return true;
}

static bool repoint(const char *path, const char *target, struct error *err)
{
    AUTO_FREE char *draft = text_format("%s.new", path);
    unlink(draft);
    return (symlink(target, draft) == 0 && rename(draft, path) == 0) ||
           error_system(err, errno, "cannot replace %s", path);
}

bool held_file_recover(const char *vm_folder, const char *name, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", vm_folder, name);
    char target[PATH_MAX] = "";
    if (access(path, F_OK) == 0 || readlink(path, target, sizeof(target) - 1) < 0) {
        return true;
    }
    pid_t pid = 0;
    if (!process_read_pid(vm_folder, &pid, err)) {
        return false;
    }
    AUTO_FREE char *descriptors = text_format("/proc/%d/fd", pid);
    AUTO_FREE char *wanted = text_format("%s (deleted)", target);
    struct search search = {.folder = descriptors, .wanted = wanted};
    if (!folder_visit(descriptors, consider, &search, err)) {
        return false;
    }
    AUTO_FREE char *found = search.found;
    return found != NULL ? repoint(path, found, err)
                         : error_set(err, ERR_INTERNAL, "%s has gone from the cache", target);
}
