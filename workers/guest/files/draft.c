#include "draft.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"

enum {
    DRAFT_MODE = 0600,
};

static char *fresh_name(const char *prefix)
{
    uint64_t number = 0;
    random_fill(&number, sizeof(number));
    return text_format("%s%016" PRIx64, prefix, number);
}

/* Takes `name`. */
static void note_name(struct draft *draft, int folder, char *name)
{
    descriptor_release(&draft->folder);
    free(draft->name);
    draft->folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    draft->name = name;
}

bool draft_open(struct draft *draft, int folder)
{
    draft->fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, DRAFT_MODE);
    if (draft->fd >= 0) {
        return true;
    }
    AUTO_FREE char *name = fresh_name(DRAFT_PREFIX);
    draft->fd = openat(folder, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, DRAFT_MODE);
    if (draft->fd < 0) {
        return false;
    }
    note_name(draft, folder, TAKE(name));
    return true;
}

static bool give_name(const struct draft *draft, int folder, const char *name)
{
    if (draft->name != NULL) {
        return renameat(draft->folder, draft->name, folder, name) == 0;
    }
    AUTO_FREE char *handle = text_format("/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, handle, folder, name, AT_SYMLINK_FOLLOW) == 0;
}

bool draft_publish(struct draft *draft, int folder, const char *name)
{
    struct stat status;
    bool exists = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    AUTO_FREE char *hidden = fresh_name(exists ? DRAFT_PREFIX : DRAFT_NEW_PREFIX);
    if (!give_name(draft, folder, hidden)) {
        return false;
    }
    note_name(draft, folder, TAKE(hidden));
    if (renameat(folder, draft->name, folder, name) != 0) {
        return false;
    }
    free(TAKE(draft->name));
    return true;
}

void draft_close(struct draft *draft)
{
    if (draft->name != NULL) {
        unlinkat(draft->folder, draft->name, 0);
    }
    descriptor_release(&draft->fd);
    descriptor_release(&draft->folder);
    free(draft->name);
    *draft = NO_DRAFT;
}
