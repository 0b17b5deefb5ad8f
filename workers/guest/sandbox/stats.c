#include "stats.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "boot/disk.h"
#include "common/core/text.h"
#include "kernel_file.h"
#include "workload.h"

enum {
    US_PER_SECOND = 1000000,
};

/* The columns of /proc/stat's first line. */
enum cpu_time {
    CPU_USER,
    CPU_NICE,
    CPU_SYSTEM,
    CPU_IDLE,
    CPU_IOWAIT,
    CPU_IRQ,
    CPU_SOFTIRQ,
    CPU_TIME_COUNT,
};

static void read_cpu(struct guest_stats *stats)
{
    struct kernel_text storage;
    const char *column = text_after(kernel_file_read(AT_FDCWD, "/proc/stat", &storage), "cpu ");
    uint64_t us_per_tick = US_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    for (enum cpu_time kind = 0; column != NULL && kind < CPU_TIME_COUNT; kind++) {
        char *end = NULL;
        uint64_t spent = strtoull(column, &end, 10) * us_per_tick;
        column = end;
        stats->cpu_total_us += spent;
        if (kind != CPU_IDLE && kind != CPU_IOWAIT) {
            stats->cpu_used_us += spent;
        }
    }
    stats->cpu_count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static void read_memory(struct guest_stats *stats)
{
    struct kernel_text storage;
    const char *memory = kernel_file_read(AT_FDCWD, "/proc/meminfo", &storage);
    stats->memory_total = kernel_text_number(memory, "MemTotal:") * KIB;
    stats->memory_used = stats->memory_total - kernel_text_number(memory, "MemAvailable:") * KIB;
    stats->memory_cached = kernel_text_number(memory, "Cached:") * KIB;
}

static void read_pids(struct guest_stats *stats)
{
    struct kernel_text storage;
    const char *current = kernel_file_read(workload_folder(), "pids.current", &storage);
    stats->pids_current = kernel_text_number(current, "");
    stats->pids_max = workload_pids_max();
}

void stats_serve(struct stream *stream, const void *request)
{
    struct guest_stats stats = {0};
    read_cpu(&stats);
    read_memory(&stats);
    read_pids(&stats);
    struct error err;
    bool known = disk_usage(&stats.disk_total, &stats.disk_used, &err);
    stream_answer(stream, &stats, known ? NULL : &err);
}
