#include "boot.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "mounts.h"
#include "nic.h"
#include "process/process.h"
#include "root.h"
#include "sandbox/announcer.h"
#include "sandbox/bind.h"
#include "sandbox/template.h"
#include "sandbox/workload.h"
#include "tuning.h"

#define MODULES "/modules"

/* Without a console the kernel leaves 0 to 2 closed, and a pipe could take one of those numbers. */
static bool fill_standard_descriptors(struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) {
            return error_system(err, errno, "cannot open /dev/null");
        }
    }
    return true;
}

static bool load_module(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* ENODEV: it needs a CPU feature that this machine lacks, and a generic module stands in. */
    if (fd < 0 ||
        (syscall(SYS_finit_module, fd, "", 0) != 0 && errno != EEXIST && errno != ENODEV)) {
        return error_system(err, errno, "cannot load the module %s", path);
    }
    unlink(path); /* the initramfs occupies memory */
    return true;
}

static bool load_modules(struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(MODULES, &entries, NULL, alphasort);
    bool loaded = true;
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = text_format(MODULES "/%s", entries[i]->d_name);
        loaded = loaded && (entries[i]->d_type != DT_REG || load_module(path, err));
        free(entries[i]);
    }
    return loaded;
}

/* The agent has no signal handlers, and ignores nothing, so a child has only its mask to reset. */
static void block_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_SETMASK, &signals, NULL);
}

bool boot(struct error *err)
{
    umask(S_IWGRP | S_IWOTH);
    block_signals();
    return mounts_add_early(err) && fill_standard_descriptors(err) && load_modules(err) &&
           tuning_apply(err) && nic_configure(err) && template_load(err) && root_enter(err) &&
           workload_setup(err) && bind_setup(err) && process_setup(err) && announcer_setup(err);
}
