#include "template.h"

#include <unistd.h>

#include "common/core/memory.h"
#include "files/disk.h"
#include "kernel_file.h"
#include "schemas/guest_paths.h"

static struct guest_template *loaded;

bool template_load(struct error *err)
{
    if (access("/" TEMPLATE_FILE, F_OK) != 0) {
        return true;
    }
    AUTO_BUFFER encoded = {0};
    if (!kernel_file_load("/" TEMPLATE_FILE, &encoded, err)) {
        return false;
    }
    loaded = MESSAGE_DECODE(guest_template, buffer_bytes(&encoded), err);
    return loaded != NULL;
}

bool template_is_present(void)
{
    return loaded != NULL;
}

void template_make_workdir(void)
{
    struct error ignored;
    if (loaded != NULL && loaded->config.workdir[0] == '/') {
        disk_make_folders(loaded->config.workdir, &(struct user){0}, &ignored);
    }
}

const struct guest_template *template_get(void)
{
    static const struct guest_template none;
    return loaded != NULL ? loaded : &none;
}
