#include "process.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "metrics.h"
#include "schemas/sizes.h"

enum {
    STATUS_SIZE_MAX = 8192,
    DECIMAL = 10,
};

static const double nanoseconds_per_second = 1e9;

static uint64_t number_after(const char *status, const char *name)
{
    const char *line = strstr(status, name);
    return line == NULL ? 0 : strtoull(line + strlen(name), NULL, DECIMAL);
}

static uint64_t count_descriptors(uint64_t table_size)
{
    /* Since Linux 6.2, that folder's size is the count. */
    struct stat folder;
    if (stat("/proc/self/fd", &folder) == 0 && folder.st_size > 0) {
        return (uint64_t)folder.st_size;
    }
    uint64_t count = 0;
    for (uint64_t fd = 0; fd < table_size; fd++) {
        count += fcntl((int)fd, F_GETFD) >= 0;
    }
    return count;
}

#ifdef __SANITIZE_ADDRESS__
/* GCC has the function, but not its header. */
size_t __sanitizer_get_current_allocated_bytes(void);
#endif

/* Unlike resident memory, this falls with each free, so a slow leak shows in it. */
static size_t allocated_bytes(void)
{
#ifdef __SANITIZE_ADDRESS__
    return __sanitizer_get_current_allocated_bytes();
#else
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#endif
}

void process_collect_metrics(void)
{
    METRIC_SET(process_heap_bytes, .value = (double)allocated_bytes());
    struct timespec cpu;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu) == 0) {
        METRIC_SET(process_cpu_seconds_total,
                   .value = (double)cpu.tv_sec + (double)cpu.tv_nsec / nanoseconds_per_second);
    }
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        METRIC_SET(process_max_fds, .value = (double)limit.rlim_cur);
    }
    char status[STATUS_SIZE_MAX] = "";
    AUTO_CLOSE int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, status, sizeof(status) - 1) > 0) {
        METRIC_SET(process_resident_memory_bytes,
                   .value = (double)(number_after(status, "\nVmRSS:") * KIB));
        METRIC_SET(process_open_fds,
                   .value = (double)count_descriptors(number_after(status, "\nFDSize:")));
    }
}
