#include "timer_thread.h"

#include <inttypes.h>

#include "cgroup.h"
#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

/* Every kernel thread is a child of process 2, and the youngest is listed last. */
#define KERNEL_THREADS "/proc/2/task/2/children"

enum {
    LIST_SIZE_MAX = 1024 * 1024,
    NAME_SIZE_MAX = 256,
};

static bool has_name(pid_t pid, const char *name)
{
    AUTO_FREE char *path = text_format("/proc/%d/comm", pid);
    AUTO_BUFFER actual = {0};
    struct error err;
    return file_read(path, NAME_SIZE_MAX, &actual, &err) && text_equal(buffer_text(&actual), name);
}

static bool find_and_move(void *context, struct error *err)
{
    const char *cgroup = context;
    AUTO_FREE char *name =
        text_format("kvm-pit/%" PRIu64 "\n", cgroup_number(cgroup, "cgroup.procs", ""));
    AUTO_BUFFER list = {0};
    if (!file_read(KERNEL_THREADS, LIST_SIZE_MAX, &list, err)) {
        return false;
    }
    const char *text = buffer_text(&list);
    for (size_t at = list.size; at-- > 0;) {
        bool starts_number = at == 0 || text[at - 1] == ' ';
        pid_t pid = starts_number ? (pid_t)strtol(text + at, NULL, 10) : 0;
        if (pid > 0 && has_name(pid, name)) {
            return cgroup_add(cgroup, pid, err);
        }
    }
    return true;
}

/* The VM may have ended meanwhile, and a worker in a container sees no kernel threads. */
static void on_searched(void *context, const struct error *err)
{
    if (err != NULL) {
        log_debug("KVM's timer thread stays outside its VM's cgroup: %s", err->message);
    }
    free(context);
}

void timer_thread_confine(const struct confinement *confinement)
{
    if (confinement->cgroup != NULL) {
        work_run(find_and_move, on_searched, text_copy(confinement->cgroup));
    }
}
