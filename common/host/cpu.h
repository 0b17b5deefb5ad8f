/* What /proc/cpuinfo says of the host's first CPU. `root` is "", or a folder that stands for /. */
#pragma once

#include <stdbool.h>

/* The field's line from the end of its name on, with a space for its newline. Both of these are the
 * caller's to free(), and "" if there is no such field. */
char *cpu_line(const char *root, const char *field);
char *cpu_value(const char *root, const char *field);

bool cpu_has_flag(const char *root, const char *flag);

/* Ask this before opening /dev/kvm: some paravirtual hosts have one that cannot run a guest. */
bool cpu_can_virtualise(const char *root);
