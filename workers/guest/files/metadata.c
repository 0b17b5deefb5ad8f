#include "metadata.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "common/core/memory.h"
#include "common/core/text.h"

#define PREFIX "user.e2b."

void metadata_read(const char *path, struct metadata *metadata)
{
    metadata->list = (struct variable_list){.items = metadata->items};
    ssize_t names_size = listxattr(path, metadata->names, sizeof(metadata->names));
    size_t used = 0;
    for (const char *name = metadata->names; name - metadata->names < names_size;
         name += strlen(name) + 1) {
        const char *key = text_after(name, PREFIX);
        size_t room = sizeof(metadata->values) - used;
        if (key == NULL || strlen(key) > ENV_NAME_MAX || room <= 1 ||
            metadata->list.count == COUNT_OF(metadata->items)) {
            continue;
        }
        char *value = metadata->values + used;
        ssize_t size = getxattr(path, name, value, room - 1);
        if (size >= 0) {
            value[size] = '\0';
            used += (size_t)size + 1;
            metadata->items[metadata->list.count++] = (struct variable){key, value};
        }
    }
}

bool metadata_replace(int fd, struct variable_list metadata, struct error *err)
{
    char names[2 * METADATA_TOTAL_MAX];
    ssize_t names_size = flistxattr(fd, names, sizeof(names));
    for (const char *name = names; name - names < names_size; name += strlen(name) + 1) {
        if (text_after(name, PREFIX) != NULL) {
            fremovexattr(fd, name);
        }
    }
    for (size_t i = 0; i < metadata.count; i++) {
        const struct variable *item = &metadata.items[i];
        AUTO_FREE char *name = text_format(PREFIX "%s", item->name);
        if (fsetxattr(fd, name, item->value, strlen(item->value), 0) == 0) {
            continue;
        }
        if (errno == ENOSPC || errno == E2BIG || errno == ERANGE || errno == ENOTSUP) {
            return error_invalid(err, "metadata", "the file has no room for the metadata `%s`",
                                 item->name);
        }
        return error_system(err, errno, "cannot store the metadata `%s`", item->name);
    }
    return true;
}

void metadata_inherit(int fd, const char *path)
{
    char names[2 * METADATA_TOTAL_MAX];
    char value[METADATA_TOTAL_MAX];
    ssize_t names_size = listxattr(path, names, sizeof(names));
    for (const char *name = names; name - names < names_size; name += strlen(name) + 1) {
        /* As with any write, new content does not keep the old one's capabilities. */
        if (text_equal(name, "security.capability")) {
            continue;
        }
        ssize_t size = getxattr(path, name, value, sizeof(value));
        if (size >= 0) {
            fsetxattr(fd, name, value, (size_t)size, 0);
        }
    }
}
