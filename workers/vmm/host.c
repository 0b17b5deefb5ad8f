#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/host/cpu.h"

bool host_has_kvm(struct error *why_not)
{
    if (!cpu_can_virtualise("")) {
        return error_set(why_not, ERR_UNSUPPORTED, "the CPU has neither vmx nor svm");
    }
    AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    return kvm >= 0 || error_system(why_not, errno, "cannot open /dev/kvm");
}

void host_describe_cpu(struct buffer *out)
{
    static const char *const fields[] = {"vendor_id", "cpu family", "model", "model name", "flags"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        AUTO_FREE char *value = cpu_line("", fields[i]);
        buffer_printf(out, "%s%s\n", fields[i], value);
    }
}

enum {
    NS_PER_MS = 1000000,
};

#ifdef __x86_64__

#include <cpuid.h>

enum {
    HYPERVISOR_LEAF = 0x40000000,
    SAMPLE_ATTEMPTS = 64,
    MEASURE_MS = 20,
};

struct sample {
    uint64_t ticks;
    uint64_t ns;
};

/* Keeps the attempt that was least interrupted. */
static struct sample take_sample(void)
{
    struct sample best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < SAMPLE_ATTEMPTS; attempt++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t ns = uv_hrtime();
        uint64_t width = __builtin_ia32_rdtsc() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct sample){.ticks = before + width / 2, .ns = ns};
        }
    }
    return best;
}

uint64_t host_measure_tsc_khz(void)
{
    struct sample first = take_sample();
    uv_sleep(MEASURE_MS);
    struct sample last = take_sample();
    return (uint64_t)((double)(last.ticks - first.ticks) * NS_PER_MS /
                      (double)(last.ns - first.ns));
}

bool host_is_emulated(void)
{
    static const char signature[] = "TCGTCGTCGTCG";
    unsigned highest_leaf = 0;
    unsigned name[3] = {0};
    __cpuid(HYPERVISOR_LEAF, highest_leaf, name[0], name[1], name[2]);
    return memcmp(name, signature, sizeof(name)) == 0;
}

#else

bool host_is_emulated(void)
{
    return false;
}

/* With no TSC to pass through, QEMU counts nanoseconds. */
uint64_t host_measure_tsc_khz(void)
{
    return NS_PER_MS;
}

#endif
