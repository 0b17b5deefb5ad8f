#include "checks.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/cpu.h"
#include "common/host/file.h"

enum {
    KERNEL_FILE_MAX = 4 * 1024 * 1024,
};

bool checks_has_kvm(const struct examination *host)
{
    return cpu_can_virtualise(host->root) && host->trials->kvm.code == 0;
}

const char *checks_vmm(const struct examination *host)
{
    const struct trials *trials = host->trials;
    if (checks_has_kvm(host) && trials->is_root && trials->firecracker.code == 0) {
        return "firecracker";
    }
    return trials->qemu.code == 0 ? "qemu" : NULL;
}

char *checks_read(const struct examination *host, const char *path)
{
    AUTO_FREE char *full = text_format("%s%s", host->root, path);
    AUTO_BUFFER content = {0};
    struct error err;
    if (!file_read(full, KERNEL_FILE_MAX, &content, &err) || content.size == 0) {
        return text_copy("");
    }
    bool ends_line = content.data[content.size - 1] == '\n';
    return text_of_bytes(BYTES_OF(content.data, content.size - (ends_line ? 1 : 0)));
}

bool checks_has_word(const char *text, const char *word)
{
    static const char gaps[] = " ,\n";
    for (text += strspn(text, gaps); *text != '\0'; text += strspn(text, gaps)) {
        size_t size = strcspn(text, gaps);
        if (size == strlen(word) && strncmp(text, word, size) == 0) {
            return true;
        }
        text += size;
    }
    return false;
}
