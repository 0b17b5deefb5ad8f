/* What a worker needs from its host. */
#include <inttypes.h>

#include "checks.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/cpu.h"

#define OLDEST_QEMU "7.2"

enum {
    /* A worker takes no work below its default --min-free-disk-mib. */
    DISK_MIB_NEEDED = 1024,
    DISK_MIB_ADVISED = 20 * 1024,
    /* For a worker's default of 1,024 sandboxes, with their streams and connections. */
    OPEN_FILES_ADVISED = 65536,
    PIDS_ADVISED = 131072,
    /* A restored QEMU guest may have two mappings for each of 16,384 runs of pages. */
    MAPPINGS_NEEDED = 65530,
};

static void check_virtualisation(struct examination *host)
{
    static const char name[] = "virtualisation";
    static const char outcome[] =
        "guests would be emulated, which is slow and no security boundary";
    struct findings *findings = &host->findings;
    const struct error *kvm = &host->trials->kvm;
    if (!cpu_can_virtualise(host->root)) {
        findings_add(findings, name, LEVEL_WARNING,
                     cpu_has_flag(host->root, "hypervisor")
                         ? "Turn on nested virtualisation for this VM, or use a physical machine"
                         : "Turn on VT-x or AMD-V in the machine's firmware",
                     "the CPU has neither vmx nor svm: %s", outcome);
    } else if (kvm->code == ERR_NO_PATH) {
        findings_add(findings, name, LEVEL_WARNING,
                     cpu_has_flag(host->root, "vmx")
                         ? "Run `modprobe kvm_intel`; give a container the device /dev/kvm"
                         : "Run `modprobe kvm_amd`; give a container the device /dev/kvm",
                     "%s: %s", kvm->message, outcome);
    } else if (kvm->code != 0) {
        findings_add(findings, name, LEVEL_WARNING,
                     "Run `usermod --append --groups kvm USER` and log in again, or run as root",
                     "%s: %s", kvm->message, outcome);
    } else {
        findings_pass(findings, name, "KVM is available");
    }
}

static void check_qemu(struct examination *host)
{
    const struct trials *trials = host->trials;
    const char *version = trials->qemu_version.text;
    bool is_spare = text_equal(checks_vmm(host), "firecracker");
    enum level level = is_spare ? LEVEL_ADVICE : LEVEL_FAILURE;
    if (trials->qemu.code != 0) {
        findings_add(&host->findings, "qemu", level, "Run `apt-get install qemu-system-x86`", "%s",
                     trials->qemu.message);
    } else if (version_is_before(version, OLDEST_QEMU)) {
        findings_add(&host->findings, "qemu", level, "Install QEMU " OLDEST_QEMU " or later",
                     "QEMU %s is too old", version);
    } else {
        findings_pass(&host->findings, "qemu", "QEMU %s", version);
    }
}

static void check_firecracker(struct examination *host)
{
    static const char name[] = "firecracker";
    const struct trials *trials = host->trials;
    if (trials->firecracker.code != 0) {
        findings_add(&host->findings, name,
                     trials->firecracker.code == ERR_NO_PROGRAM ? LEVEL_ADVICE : LEVEL_WARNING,
                     "Put `firecracker` and `jailer` of one release in /usr/local/bin, as "
                     "docs/firecracker.md shows",
                     "%s", trials->firecracker.message);
    } else if (!text_equal(checks_vmm(host), name)) {
        findings_add(&host->findings, name, LEVEL_ADVICE, "Run the worker as root, on a KVM host",
                     "Firecracker %s is installed, but would not be used",
                     trials->firecracker_version.text);
    } else {
        findings_pass(&host->findings, name, "Firecracker %s, with its jailer",
                      trials->firecracker_version.text);
    }
}

static void check_programs(struct examination *host)
{
    const struct trials *trials = host->trials;
    if (trials->installation.code != 0) {
        findings_add(&host->findings, "installation", LEVEL_FAILURE,
                     "Install Warren's package again, or run `make`", "%s",
                     trials->installation.message);
    } else {
        findings_pass(&host->findings, "installation", "Warren " WARREN_VERSION);
    }
    if (trials->redis.code != 0) {
        findings_add(&host->findings, "redis", LEVEL_ADVICE, "Run `apt-get install redis-server`",
                     "redis-server is not on PATH: `warren up` needs it, and a worker does not");
    } else {
        findings_pass(&host->findings, "redis", "redis-server is there for `warren up`");
    }
    check_qemu(host);
    check_firecracker(host);
}

static void check_jail(struct examination *host)
{
    const struct trials *trials = host->trials;
    if (!trials->is_root) {
        findings_add(&host->findings, "jail", LEVEL_WARNING,
                     "Run the worker as root, and `warren doctor` too",
                     "without root, VMMs share your user and get no jail");
    } else if (trials->jail.code != 0) {
        bool is_needed = text_equal(checks_vmm(host), "firecracker");
        findings_add(&host->findings, "jail", is_needed ? LEVEL_FAILURE : LEVEL_WARNING,
                     "Give the worker CAP_SYS_ADMIN, and let it make namespaces and mounts; in a "
                     "container, run it privileged",
                     "%s", trials->jail.message);
    } else {
        findings_pass(&host->findings, "jail", "each VMM gets a root and namespaces of its own");
    }
    if (!trials->has_landlock) {
        findings_add(&host->findings, "landlock", LEVEL_ADVICE,
                     "Use Linux 5.13 or later, with `landlock` in its lsm= list",
                     "the kernel has no Landlock, which hides files from a QEMU that has no jail");
    } else {
        findings_pass(&host->findings, "landlock", "the kernel has Landlock");
    }
}

static void check_cgroups(struct examination *host)
{
    static const char *const needed[] = {"memory", "cpu", "pids", "io"};
    AUTO_FREE char *controllers = checks_read(host, "/sys/fs/cgroup/cgroup.controllers");
    AUTO_BUFFER missing = {0};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (!checks_has_word(controllers, needed[i])) {
            buffer_printf(&missing, "%s%s", missing.size > 0 ? ", " : "", needed[i]);
        }
    }
    if (text_is_empty(controllers)) {
        findings_add(&host->findings, "cgroups", LEVEL_WARNING,
                     "Boot with systemd.unified_cgroup_hierarchy=1 cgroup_no_v1=all",
                     "/sys/fs/cgroup is not cgroup v2: nothing would limit a VMM's memory, CPU or "
                     "disk");
    } else if (missing.size > 0) {
        findings_add(&host->findings, "cgroups", LEVEL_WARNING,
                     "Boot with cgroup_no_v1=all, and without cgroup_disable=",
                     "cgroup v2 lacks these controllers: %s", buffer_text(&missing));
    } else if (host->trials->cgroup_writes.code != 0) {
        findings_add(&host->findings, "cgroups", LEVEL_WARNING,
                     "Run the worker as root; give a container the host's cgroup namespace, "
                     "writable",
                     "%s", host->trials->cgroup_writes.message);
    } else {
        findings_pass(&host->findings, "cgroups", "cgroup v2, with memory, cpu, pids and io");
    }
}

static void check_network(struct examination *host)
{
    if (host->trials->network.code != 0) {
        findings_add(&host->findings, "network", LEVEL_WARNING,
                     "Run `modprobe -a tun nf_tables nft_redir`. Without root, /dev/net/tun needs "
                     "mode 0666, and user namespaces must be allowed",
                     "sandboxes would have no network: %s", host->trials->network.message);
    } else {
        findings_pass(&host->findings, "network", "namespaces, tun and nftables work");
    }
}

static void check_disk(struct examination *host)
{
    static const char name[] = "disk";
    static const char move[] = "Choose a state directory on a local disk: XFS is best";
    const struct trials *trials = host->trials;
    struct findings *findings = &host->findings;
    if (trials->state.code != 0) {
        findings_add(findings, name, LEVEL_FAILURE, move, "%s", trials->state.message);
    } else if (!trials->allows_programs_and_devices &&
               text_equal(checks_vmm(host), "firecracker")) {
        findings_add(
            findings, name, LEVEL_FAILURE, "Mount it without nodev and noexec",
            "Firecracker's jails are in the state directory, and need devices and programs");
    } else if (trials->free_disk_mib < DISK_MIB_ADVISED) {
        findings_add(findings, name,
                     trials->free_disk_mib < DISK_MIB_NEEDED ? LEVEL_FAILURE : LEVEL_WARNING,
                     "Make 20 GiB free, or choose another state directory",
                     "%" PRIu64 " MiB are free, and a worker takes no work below 1 GiB",
                     trials->free_disk_mib);
    } else if (trials->is_in_memory) {
        findings_add(findings, name, LEVEL_WARNING, move,
                     "the state directory is in memory, where a guest's disk counts against its "
                     "VMM's limit");
    } else {
        findings_pass(findings, name, "%" PRIu64 " GiB are free", trials->free_disk_mib / KIB);
    }
}

static void check_reflinks(struct examination *host)
{
    if (host->trials->reflink.code != 0) {
        findings_add(&host->findings, "reflinks", LEVEL_ADVICE,
                     "Keep the cache and the state directory on one XFS file system",
                     "snapshots and forks will copy disks: %s", host->trials->reflink.message);
    } else if (host->trials->state.code == 0) {
        findings_pass(&host->findings, "reflinks", "disks are shared, and not copied");
    }
}

static void check_sysctl(struct examination *host, const char *name, const char *path,
                         uint64_t least)
{
    AUTO_FREE char *text = checks_read(host, path);
    uint64_t value = 0;
    if (!text_to_number(text, UINT64_MAX, &value)) {
        return;
    }
    if (value < least) {
        AUTO_FREE char *remedy =
            text_format("Set %s = %" PRIu64 " in /etc/sysctl.d/warren.conf", name, least);
        findings_add(&host->findings, name, LEVEL_WARNING, remedy,
                     "%" PRIu64 " is too few for a full worker", value);
    } else {
        findings_pass(&host->findings, name, "%" PRIu64, value);
    }
}

static void check_limits(struct examination *host)
{
    uint64_t files = host->trials->open_files_max;
    if (files < OPEN_FILES_ADVISED) {
        findings_add(&host->findings, "open files", LEVEL_WARNING,
                     "Raise the hard limit to 65536: LimitNOFILE= in a unit, or nofile in "
                     "/etc/security/limits.conf",
                     "%" PRIu64 " is too few for a full worker", files);
    } else {
        findings_pass(&host->findings, "open files", "%" PRIu64, files);
    }
    check_sysctl(host, "kernel.pid_max", "/proc/sys/kernel/pid_max", PIDS_ADVISED);
    check_sysctl(host, "vm.max_map_count", "/proc/sys/vm/max_map_count", MAPPINGS_NEEDED);
}

void check_needs(struct examination *host)
{
    check_virtualisation(host);
    check_programs(host);
    check_jail(host);
    check_cgroups(host);
    check_network(host);
    check_disk(host);
    check_reflinks(host);
    check_limits(host);
}
