/* What lets one tenant learn about another, or slows every start. */
#include <dirent.h>
#include <string.h>

#include "checks.h"
#include "common/core/memory.h"
#include "common/core/text.h"

#define VULNERABILITIES "/sys/devices/system/cpu/vulnerabilities"
#define OLDEST_KERNEL "5.10"

static void check_kernel(struct examination *host)
{
    AUTO_FREE char *release = checks_read(host, "/proc/sys/kernel/osrelease");
    if (release[0] != '\0' && version_is_before(release, OLDEST_KERNEL)) {
        findings_add(&host->findings, "kernel", LEVEL_FAILURE,
                     "Install Linux " OLDEST_KERNEL " or later", "Linux %s is too old", release);
        return;
    }
    AUTO_FREE char *mounts = checks_read(host, "/proc/self/mounts");
    AUTO_FREE char *huge_pages = checks_read(host, "/sys/module/kvm/parameters/nx_huge_pages");
    if (text_after(release, "6.1.") != NULL && checks_has_kvm(host) &&
        !checks_has_word(mounts, "favordynmods") && !text_equal(huge_pages, "never")) {
        findings_add(&host->findings, "kernel", LEVEL_ADVICE,
                     "Run `mount -o remount,favordynmods /sys/fs/cgroup` at each boot",
                     "Linux %s is slow to create a VM", release);
    } else {
        findings_pass(&host->findings, "kernel", "Linux %s", release);
    }
}

static void check_console(struct examination *host)
{
    AUTO_FREE char *line = checks_read(host, "/proc/cmdline");
    if (strstr(line, "console=ttyS") != NULL && !checks_has_word(line, "quiet")) {
        findings_add(&host->findings, "console", LEVEL_ADVICE, "Boot with quiet loglevel=1",
                     "the kernel logs to a serial port, which slows the start of each VM");
    } else {
        findings_pass(&host->findings, "console", "the kernel waits for no serial port");
    }
}

static void check_sharing(struct examination *host)
{
    static const struct {
        const char *name;
        const char *path;
        const char *if_off;
        const char *if_on;
        const char *remedy;
    } switches[] = {
        {"smt", "/sys/devices/system/cpu/smt/active", "each core runs one thread",
         "two tenants can share a core, and watch each other through it",
         "Boot with nosmt, or run `echo off > /sys/devices/system/cpu/smt/control`"},
        {"ksm", "/sys/kernel/mm/ksm/run", "equal pages are not merged",
         "equal pages are merged, which can tell one tenant what another has in memory",
         "Run `echo 2 > /sys/kernel/mm/ksm/run`, and disable the services ksm and ksmtuned"},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        AUTO_FREE char *state = checks_read(host, switches[i].path);
        if (text_equal(state, "1")) {
            findings_add(&host->findings, switches[i].name, LEVEL_WARNING, switches[i].remedy, "%s",
                         switches[i].if_on);
        } else {
            findings_pass(&host->findings, switches[i].name, "%s", switches[i].if_off);
        }
    }
}

static void check_swap(struct examination *host)
{
    /* A heading, and then a line for each area. */
    AUTO_FREE char *areas = checks_read(host, "/proc/swaps");
    if (strchr(areas, '\n') != NULL) {
        findings_add(&host->findings, "swap", LEVEL_WARNING,
                     "Run `swapoff --all`, and take swap out of /etc/fstab",
                     "guests' memory and secrets can end up on the host's disk");
    } else {
        findings_pass(&host->findings, "swap", "there is none");
    }
}

/* The kernel also says "SMT vulnerable" of some that it mitigates. The check of SMT covers those.
 */
static bool is_vulnerable(const char *verdict)
{
    return strstr(verdict, "Vulnerable") != NULL;
}

static void check_vulnerabilities(struct examination *host)
{
    static const char name[] = "vulnerabilities";
    static const char remedy[] = "Update the kernel and the CPU's microcode (intel-microcode or "
                                 "amd64-microcode), and boot without mitigations=off";
    AUTO_FREE char *folder = text_format("%s" VULNERABILITIES, host->root);
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    AUTO_BUFFER open_to = {0};
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = text_format(VULNERABILITIES "/%s", entries[i]->d_name);
        AUTO_FREE char *verdict = checks_read(host, path);
        if (is_vulnerable(verdict)) {
            buffer_printf(&open_to, "%s%s", open_to.size > 0 ? ", " : "", entries[i]->d_name);
        }
        free(entries[i]);
    }
    if (count < 0) {
        findings_add(&host->findings, name, LEVEL_WARNING, remedy,
                     "the kernel does not say which of the CPU's flaws it mitigates");
    } else if (open_to.size > 0) {
        findings_add(&host->findings, name, LEVEL_WARNING, remedy, "the CPU is open to %s",
                     buffer_text(&open_to));
    } else {
        findings_pass(&host->findings, name, "the kernel mitigates every flaw that it knows of");
    }
}

void check_hardening(struct examination *host)
{
    check_kernel(host);
    check_console(host);
    check_sharing(host);
    check_swap(host);
    check_vulnerabilities(host);
}
