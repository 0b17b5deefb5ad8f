#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"

struct draft draft_in(int folder)
{
    return (struct draft){.folder = folder, .name = id_new(".warren-"), .fd = -1};
}

bool draft_open(struct draft *draft, mode_t mode, struct error *err)
{
    draft->fd = openat(draft->folder, draft->name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       mode & ACCESSPERMS);
    return draft->fd >= 0 || error_system(err, errno, "cannot create the file");
}

bool draft_commit(struct draft *draft, const char *name, struct error *err)
{
    if (draft->fd >= 0 && close(descriptor_take(&draft->fd)) != 0) {
        return error_system(err, errno, "cannot write");
    }
    return renameat(draft->folder, draft->name.text, draft->folder, name) == 0 ||
           error_system(err, errno, "cannot put the file in place");
}

void draft_discard(struct draft *draft)
{
    descriptor_release(&draft->fd);
    unlinkat(draft->folder, draft->name.text, 0);
}
