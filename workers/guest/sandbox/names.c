/* Naming is on the path of every create, so it is one system call for each name. The files live
 * in memory and stay open, and /etc links to them. Links, unlike the bind mounts that containers
 * use, let `sed -i /etc/hosts` work.
 *
 * A first boot_id costs nothing: the kernel draws it when it is first read, after the reseeding. */
#include "names.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/random.h"
#include "kernel_file.h"
#include "schemas/guest_network.h"

#define HOSTS_PATH "/run/warren/hosts"
#define MACHINE_ID_PATH "/run/warren/machine-id"
#define RESOLVER_PATH "/run/warren/resolv.conf"
#define BOOT_ID_PATH "/run/warren/boot_id"
#define KERNEL_BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
#define OWN_ADDRESS "127.0.1.1\t"

enum {
    FILE_MODE = 0644,
    HOST_LABEL_MAX = 63,
    MACHINE_ID_DIGITS = 32,
};

static const char standard_hosts[] = "127.0.0.1\tlocalhost\n"
                                     "::1\tlocalhost ip6-localhost ip6-loopback\n";

static const struct {
    const char *path;
    const char *target;
} links[] = {
    {"/etc/hosts", HOSTS_PATH},
    {"/etc/hostname", "/proc/sys/kernel/hostname"},
    {"/etc/machine-id", MACHINE_ID_PATH},
    {"/etc/resolv.conf", RESOLVER_PATH},
};

static int hosts = -1;
static int machine_id = -1;

bool names_reset(struct error *err)
{
    if (ftruncate(hosts, 0) != 0 || write(hosts, standard_hosts, strlen(standard_hosts)) < 0) {
        return error_system(err, errno, "cannot write " HOSTS_PATH);
    }
    return true;
}

/* Without a NIC this names nobody within reach, and a look-up fails at once. */
static bool name_resolver(void)
{
    static const char line[] = "nameserver " GUEST_GATEWAY "\n";
    AUTO_CLOSE int fd = open(RESOLVER_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE);
    return fd >= 0 && write(fd, line, strlen(line)) >= 0;
}

bool names_setup(struct error *err)
{
    descriptor_release(&hosts);
    descriptor_release(&machine_id);
    hosts = open(HOSTS_PATH, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, FILE_MODE);
    machine_id = open(MACHINE_ID_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE);
    if (hosts < 0 || machine_id < 0 || !name_resolver()) {
        return error_system(err, errno, "cannot make files in /run/warren");
    }
    return names_reset(err);
}

bool names_link_into_etc(struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        unlink(links[i].path);
        if (symlink(links[i].target, links[i].path) != 0) {
            return error_system(err, errno, "cannot make %s", links[i].path);
        }
    }
    return true;
}

/* Much software rejects a host name with an underscore, which every sandbox's id has. */
static bool assign_host_name(const char *sandbox_id)
{
    char line[sizeof(OWN_ADDRESS) + HOST_LABEL_MAX] = OWN_ADDRESS;
    char *name = line + strlen(OWN_ADDRESS);
    size_t length = strnlen(sandbox_id, HOST_LABEL_MAX);
    for (size_t i = 0; i < length; i++) {
        name[i] = isalnum((unsigned char)sandbox_id[i]) ? sandbox_id[i] : (char)'-';
    }
    name[length] = '\n';
    return sethostname(name, length) == 0 &&
           write(hosts, line, strlen(OWN_ADDRESS) + length + 1) >= 0;
}

static bool assign_machine_id(void)
{
    static const char digits[] = "0123456789abcdef";
    uint8_t line[MACHINE_ID_DIGITS + 1];
    random_fill(line, MACHINE_ID_DIGITS);
    for (size_t i = 0; i < MACHINE_ID_DIGITS; i++) {
        line[i] = (uint8_t)digits[line[i] % strlen(digits)];
    }
    line[MACHINE_ID_DIGITS] = '\n';
    return pwrite(machine_id, line, sizeof(line), 0) >= 0;
}

bool names_assign(const char *sandbox_id, struct error *err)
{
    if (!assign_host_name(sandbox_id) || !assign_machine_id()) {
        return error_system(err, errno, "cannot name the sandbox");
    }
    return true;
}

bool names_replace_boot_id(struct error *err)
{
    struct kernel_text storage;
    const char *uuid = kernel_file_read(AT_FDCWD, "/proc/sys/kernel/random/uuid", &storage);
    umount2(KERNEL_BOOT_ID_PATH, MNT_DETACH); /* that of the sandbox before, if it was a copy too */
    AUTO_CLOSE int fd = open(BOOT_ID_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE);
    if (fd < 0 || write(fd, uuid, strlen(uuid)) < 0 ||
        mount(BOOT_ID_PATH, KERNEL_BOOT_ID_PATH, NULL, MS_BIND, NULL) != 0) {
        return error_system(err, errno, "cannot replace the boot_id");
    }
    return true;
}
