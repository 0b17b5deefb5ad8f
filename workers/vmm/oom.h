/* Telling whether the host's kernel killed a process for lack of memory. */
#pragma once

#include <stdbool.h>

/* Starts following the kernel's count of such kills. A second call does nothing. */
void oom_watch(void);

/* For a process that has just died of a SIGKILL from elsewhere. Each kill explains one death. */
bool oom_explains_death(void);
