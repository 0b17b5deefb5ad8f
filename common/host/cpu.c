#include "cpu.h"

#include <stdio.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

char *cpu_line(const char *root, const char *field)
{
    AUTO_FREE char *path = text_format("%s/proc/cpuinfo", root);
    FILE *cpuinfo = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    char *value = NULL;
    while (cpuinfo != NULL && value == NULL && getline(&line, &capacity, cpuinfo) > 0) {
        const char *rest = text_after(line, field);
        if (rest != NULL && rest[0] == '\t') {
            value = text_format("%.*s ", (int)strcspn(rest, "\n"), rest);
        }
    }
    if (cpuinfo != NULL) {
        fclose(cpuinfo);
    }
    return value == NULL ? text_copy("") : value;
}

char *cpu_value(const char *root, const char *field)
{
    AUTO_FREE char *line = cpu_line(root, field);
    const char *value = line + strspn(line, "\t: ");
    size_t size = strlen(value);
    while (size > 0 && value[size - 1] == ' ') {
        size--;
    }
    return text_of_bytes(BYTES_OF(value, size));
}

bool cpu_has_flag(const char *root, const char *flag)
{
    AUTO_FREE char *flags = cpu_line(root, "flags");
    AUTO_FREE char *word = text_format(" %s ", flag);
    return strstr(flags, word) != NULL;
}

bool cpu_can_virtualise(const char *root)
{
    return cpu_has_flag(root, "vmx") || cpu_has_flag(root, "svm");
}
