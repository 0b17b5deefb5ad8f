/* The launcher's restrictions, which outlast exec. Each returns false with errno set. */
#pragma once

#include <stdbool.h>

/* Hides every file but `program` and the system's own. Does nothing without Landlock. */
bool confine_files(const char *program);

bool confine_system_calls(void);
