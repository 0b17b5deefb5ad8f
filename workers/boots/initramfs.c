#include "initramfs.h"

#include <string.h>
#include <sys/stat.h>

#include "common/host/file.h"
#include "schemas/guest_paths.h"

enum {
    BASE_SIZE_MAX = 64 * 1024 * 1024,
    ALIGNMENT = 4,
};

static void align(struct buffer *archive)
{
    static const uint8_t zeros[ALIGNMENT];
    buffer_append(archive, BYTES_OF(zeros, (ALIGNMENT - archive->size % ALIGNMENT) % ALIGNMENT));
}

/* The "newc" format. For one header, libarchive would cost every worker megabytes of memory. */
static void add_member(struct buffer *archive, const char *name, unsigned mode, struct bytes data)
{
    size_t name_size = strlen(name) + 1;
    align(archive);
    /* Inode, mode, user, group, links, time, size, four device numbers, name size, checksum. */
    buffer_printf(archive, "070701%08x%08x%08x%08x%08x%08x%08zx%032x%08zx%08x", 0, mode, 0, 0, 1, 0,
                  data.size, 0, name_size, 0);
    buffer_append(archive, BYTES_OF(name, name_size));
    align(archive);
    buffer_append(archive, data);
}

bool initramfs_write(const char *path, const char *base, struct bytes agent, struct bytes template,
                     struct error *err)
{
    AUTO_BUFFER archive = {0};
    if (!file_read(base, BASE_SIZE_MAX, &archive, err)) {
        return false;
    }
    add_member(&archive, "init", S_IFREG | 0755, agent);
    if (template.size > 0) {
        add_member(&archive, TEMPLATE_FILE, S_IFREG | 0400, template);
    }
    add_member(&archive, "TRAILER!!!", 0, NO_BYTES);
    return file_replace(path, buffer_bytes(&archive), 0600, err);
}
