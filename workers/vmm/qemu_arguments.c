/* The machine that QEMU builds. A restore must match its boot, so these arguments are part of the
 * boot cache's key, and a change here makes every shape boot again. It also strands every
 * snapshot, so a new device comes with a tag of its own, as the NIC does. */
#include "qemu_arguments.h"

#include <inttypes.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "host.h"
#include "launcher/slots.h"
#include "schemas/guest_network.h"

static void add(struct buffer *out, const char *argument)
{
    buffer_append(out, BYTES_OF(argument, strlen(argument) + 1));
}

PRINTF_LIKE(3) static void option(struct buffer *out, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = text_vformat(format, arguments);
    va_end(arguments);
    add(out, name);
    add(out, value);
}

static const char *cpu_model(void)
{
    /* With "fast" string instructions, guests copy memory in a way that is emulated bytewise. A
     * fifth level of page tables would lengthen every miss of the emulated TLB. */
    if (!vmm_host.kvm) {
        return "max,erms=off,fsrm=off,la57=off";
    }
    /* Under KVM on an emulated CPU, a guest can get an injected interrupt again with interrupts
     * off, which deadlocks it. Acknowledging each with an exit leaves little time for that. */
    return host_is_emulated() ? "host,kvm-pv-eoi=off" : "host";
}

static void add_machine(const struct vmm_spec *spec, struct buffer *out)
{
    /* Without the old timers, an emulated kernel hangs as it boots. QEMU 10 aborts if it must
     * describe a saved state that has no configuration section. */
    option(out, "-machine", "microvm,pit=on,pic=on,rtc=on,suppress-vmdesc=on,memory-backend=ram");
    if (vmm_host.kvm) {
        option(out, "-accel", "kvm");
    } else {
        /* Emulated vCPUs take turns. In parallel, each spins whenever the host holds another back.
         */
        option(out, "-accel", "tcg,tb-size=64%s", spec->vcpus > 1 ? ",thread=single" : "");
    }
    option(out, "-cpu", "%s", cpu_model());
    option(out, "-smp", "%" PRIu64, spec->vcpus);
    option(out, "-m", "%" PRIu64, spec->memory_mib);
    option(out, "-object",
           "memory-backend-file,id=ram,size=%" PRIu64 "M,mem-path=" SLOT_PATH "%d,share=%s",
           spec->memory_mib, SLOT_MEMORY, spec->restore ? "off" : "on");
}

static void add_kernel(struct buffer *out)
{
    AUTO_BUFFER line = {0};
    buffer_append_text(&line, "console=ttyS0 quiet panic=-1 reboot=t cryptomgr.notests");
    if (!vmm_host.kvm) {
        /* An emulated guest cannot calibrate its clock, and an emulated CPU does not speculate. */
        buffer_printf(&line, " tsc_early_khz=%" PRIu64 " tsc=reliable no_timer_check",
                      vmm_host.tsc_khz);
        buffer_append_text(&line, " mitigations=off init_on_alloc=0");
        /* Translated code is cached by address, so ASLR would have libc translated at each exec. */
        buffer_append_text(&line, " norandmaps");
    }
    if (vmm_host.has_faulty_cmpxchg16b) {
        /* Before 8.0, the emulator can leave an operand in the flags after this instruction, and
         * an interrupt that comes just then makes them real. The kernel's allocator uses it at
         * every call, so guests would now and then crash. Programs still see it in CPUID. */
        buffer_append_text(&line, " clearcpuid=cx16");
    }
    option(out, "-kernel", SLOT_PATH "%d", SLOT_KERNEL);
    option(out, "-initrd", SLOT_PATH "%d", SLOT_INITRAMFS);
    option(out, "-append", "%s", buffer_text(&line));
}

/* A sandbox does not outlive its host, so flushes are not passed on. A full host disk is an error
 * for the guest, where by default it would stop the VM. Unless told not to, a restore drops
 * the host's cached pages of each disk, which other sandboxes share. */
static void add_disk(const char *node, enum slot slot, bool writable, struct buffer *out)
{
    option(out, "-blockdev",
           "driver=file,node-name=%s,filename=" SLOT_PATH "%d,locking=off,drop-cache=off,%s", node,
           slot, writable ? "discard=unmap,cache.no-flush=on" : "read-only=on");
    option(out, "-device", "virtio-blk-device,drive=%s,serial=%s,werror=report,rerror=report", node,
           node);
}

static void add_devices(struct buffer *out)
{
    add_disk("root", SLOT_ROOT, false, out);
    add_disk(QEMU_DISK_NODE, SLOT_DISK, true, out);
    add_disk("system", SLOT_SYSTEM, false, out);
    option(out, "-chardev", "socket,id=channel,fd=%d,server=on,wait=off", SLOT_CHANNEL);
    option(out, "-device", "virtio-serial-device,max_ports=2");
    option(out, "-device", "virtserialport,chardev=channel,name=warren");
    option(out, "-chardev", "stdio,id=console,signal=off");
    option(out, "-serial", "chardev:console");
}

/* A restored guest has the same neighbour as before, so it need not announce itself. */
void qemu_nic_arguments(struct buffer *out)
{
    option(out, "-netdev", "tap,id=tap,fd=%d", SLOT_TAP);
    option(out, "-device", "virtio-net-device,netdev=tap,mac=" GUEST_MAC ",guest_announce=off");
    option(out, "-global", "migration.announce-rounds=0");
    if (vmm_host.kvm) {
        /* KVM's guests do not need the old timer, whose kernel thread no cgroup would limit. It
         * goes here, so that guests that were saved with it, and no NIC, can still be restored. */
        option(out, "-machine", "pit=off");
    }
}

void qemu_arguments(const char *program, const struct vmm_spec *spec, struct buffer *out)
{
    add(out, program);
    add(out, "-nodefaults");
    add(out, "-no-user-config");
    add(out, "-no-reboot");
    option(out, "-display", "none");
    option(out, "-sandbox",
           "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    option(out, "-chardev", "socket,id=monitor,fd=%d,server=on,wait=off", SLOT_MONITOR);
    option(out, "-mon", "chardev=monitor,mode=control");
    /* A saved state then holds devices alone, and a restore runs as soon as it has loaded them. */
    option(out, "-global", "migration.store-global-state=off");
    option(out, "-global", "migration.send-configuration=off");
    add_machine(spec, out);
    add_kernel(out);
    add_devices(out);
    if (spec->nic) {
        qemu_nic_arguments(out);
    }
    if (spec->restore && !spec->cold) {
        option(out, "-incoming", "defer");
    }
}
