/* The doctor's judgements, on made-up /proc and /sys trees. */
#include "unit.h"

#include "api/answer.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "doctor/checks.h"

#define CPU "/sys/devices/system/cpu"

static char root[64];

static const struct trials good_trials = {
    .is_root = true,
    .qemu_version = {"10.0.2"},
    .firecracker_version = {"1.16.1"},
    .has_landlock = true,
    .allows_programs_and_devices = true,
    .free_disk_mib = 100000,
    .open_files_max = 524288,
};

static void put(const char *path, const char *content)
{
    AUTO_FREE char *file = text_format("%s%s", root, path);
    AUTO_FREE char *folder = text_of_bytes(BYTES_OF(file, strrchr(file, '/') - file));
    struct error err;
    assert_true(folder_make(folder, 0700, &err));
    assert_true(file_replace(file, bytes_of_text(content), 0600, &err));
}

static void make_good_tree(void)
{
    put("/proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu vmx\nvmx flags\t: ept\n");
    put("/proc/sys/kernel/osrelease", "6.12.9-amd64\n");
    put("/proc/sys/kernel/pid_max", "4194304\n");
    put("/proc/sys/vm/max_map_count", "65530\n");
    put("/proc/swaps", "Filename Type Size Used Priority\n");
    put("/proc/cmdline", "ro console=ttyS0 quiet\n");
    put("/proc/self/mounts", "cgroup2 /sys/fs/cgroup cgroup2 rw,nsdelegate 0 0\n");
    put("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory pids\n");
    put("/sys/kernel/mm/ksm/run", "0\n");
    put(CPU "/smt/active", "0\n");
    put(CPU "/vulnerabilities/mds", "Not affected\n");
    put(CPU "/vulnerabilities/spectre_v2", "Mitigation: Retpolines; BHI: Not affected\n");
}

static int make_root(void **state)
{
    text_store(root, sizeof(root), "/tmp/warren-doctor-XXXXXX");
    assert_non_null(mkdtemp(root));
    make_good_tree();
    return 0;
}

static int remove_root(void **state)
{
    struct error err;
    return folder_remove(root, &err) ? 0 : -1;
}

/* `expected` lists what is not well, as "check=level;". `said` is in a message or a remedy. */
static void assert_findings(const struct trials *trials, const char *expected, const char *said)
{
    json_auto_t *list = json_array();
    struct examination host = {.root = root, .trials = trials, .findings = {.list = list}};
    check_needs(&host);
    check_hardening(&host);
    AUTO_BUFFER summary = {0};
    AUTO_BUFFER words = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *finding = json_array_get(list, i);
        const char *level = answer_text(finding, "level");
        const char *remedy = answer_text(finding, "remedy");
        assert_int_equal(text_is_empty(remedy), text_equal(level, "ok"));
        if (!text_is_empty(remedy)) {
            buffer_printf(&summary, "%s=%s;", answer_text(finding, "check"), level);
            buffer_printf(&words, "%s\n%s\n", answer_text(finding, "message"), remedy);
        }
    }
    assert_string_equal(buffer_text(&summary), expected);
    if (strstr(buffer_text(&words), said) == NULL) {
        fail_msg("`%s` is not in: %s", said, buffer_text(&words));
    }
}

static void each_file_leads_to_its_finding(void **state)
{
    static const struct {
        const char *path;
        const char *content;
        const char *expected;
        const char *said;
    } cases[] = {
        {"/proc/cpuinfo", "flags\t\t: svm\n", "", ""},
        {"/proc/cpuinfo", "flags\t\t: svm_lock hypervisor\n",
         "virtualisation=warning;firecracker=advice;", "nested"},
        {"/proc/cpuinfo", "flags\t\t: fpu\n", "virtualisation=warning;firecracker=advice;",
         "firmware"},
        {"/sys/fs/cgroup/cgroup.controllers", "", "cgroups=warning;", "not cgroup v2"},
        {"/sys/fs/cgroup/cgroup.controllers", "cpuset memory pids\n", "cgroups=warning;",
         ": cpu, io\n"},
        {"/proc/sys/kernel/pid_max", "32768\n", "kernel.pid_max=warning;",
         "kernel.pid_max = 131072"},
        {"/proc/sys/vm/max_map_count", "1000\n", "vm.max_map_count=warning;", "65530"},
        {"/proc/sys/kernel/osrelease", "5.4.0\n", "kernel=failure;", "5.10"},
        {"/proc/sys/kernel/osrelease", "5.10.0-28-amd64\n", "", ""},
        {"/proc/sys/kernel/osrelease", "6.1.0-18-amd64\n", "kernel=advice;", "favordynmods"},
        {"/proc/cmdline", "ro console=ttyS0\n", "console=advice;", "quiet"},
        {CPU "/smt/active", "1\n", "smt=warning;", "nosmt"},
        {"/sys/kernel/mm/ksm/run", "1\n", "ksm=warning;", "merged"},
        {"/sys/kernel/mm/ksm/run", "2\n", "", ""},
        {"/proc/swaps", "Filename Type\n/swapfile file\n", "swap=warning;", "swapoff"},
        {CPU "/vulnerabilities/mds", "Vulnerable: no microcode\n", "vulnerabilities=warning;",
         "open to mds\n"},
        {CPU "/vulnerabilities/spectre_v2", "Mitigation: IBRS; BHI: Vulnerable\n",
         "vulnerabilities=warning;", "spectre_v2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_good_tree();
        put(cases[i].path, cases[i].content);
        assert_findings(&good_trials, cases[i].expected, cases[i].said);
    }
}

static void linux_6_1_is_well_once_it_has_its_remedy(void **state)
{
    put("/proc/sys/kernel/osrelease", "6.1.0-18-amd64\n");
    put("/proc/self/mounts", "cgroup2 /sys/fs/cgroup cgroup2 rw,favordynmods 0 0\n");
    assert_findings(&good_trials, "", "");
}

static void one_vmm_that_works_is_enough(void **state)
{
    struct trials trials = good_trials;
    error_set(&trials.qemu, ERR_NO_PROGRAM, "no QEMU");
    assert_findings(&trials, "qemu=advice;", "apt-get");
    error_set(&trials.kvm, ERR_NO_PATH, "no device");
    assert_findings(&trials, "virtualisation=warning;qemu=failure;firecracker=advice;",
                    "kvm_intel");

    trials = good_trials;
    error_set(&trials.firecracker, ERR_NO_PROGRAM, "no Firecracker");
    assert_findings(&trials, "firecracker=advice;", "/usr/local/bin");
    trials.qemu_version = (struct version){"6.2.0"};
    error_set(&trials.firecracker, ERR_UNSUPPORTED, "it is version 1.4");
    assert_findings(&trials, "qemu=failure;firecracker=warning;", "6.2.0 is too old");
}

static void firecracker_needs_root_and_a_place_for_its_jail(void **state)
{
    struct trials trials = good_trials;
    trials.allows_programs_and_devices = false;
    error_set(&trials.jail, ERR_INTERNAL, "cannot make a jail");
    assert_findings(&trials, "jail=failure;disk=failure;", "nodev");
    trials.is_root = false;
    error_set(&trials.cgroup_writes, ERR_INTERNAL, "cannot write");
    assert_findings(&trials, "firecracker=advice;jail=warning;cgroups=warning;", "without root");
}

static void disk_network_and_limits_are_judged(void **state)
{
    struct trials trials = good_trials;
    trials.free_disk_mib = 5000;
    trials.open_files_max = 4096;
    error_set(&trials.network, ERR_UNSUPPORTED, "no tun");
    error_set(&trials.reflink, ERR_UNSUPPORTED, "not in \xff");
    assert_findings(&trials, "network=warning;disk=warning;reflinks=advice;open files=warning;",
                    "not in ?");
    trials = good_trials;
    trials.free_disk_mib = 1000;
    assert_findings(&trials, "disk=failure;", "1000 MiB");
}

int main(void)
{
#define ON_GOOD_TREE(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)
    const struct CMUnitTest tests[] = {
        ON_GOOD_TREE(each_file_leads_to_its_finding),
        ON_GOOD_TREE(linux_6_1_is_well_once_it_has_its_remedy),
        ON_GOOD_TREE(one_vmm_that_works_is_enough),
        ON_GOOD_TREE(firecracker_needs_root_and_a_place_for_its_jail),
        ON_GOOD_TREE(disk_network_and_limits_are_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
