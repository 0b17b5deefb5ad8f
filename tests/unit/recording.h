/* Finds the files of tests/formats, from wherever a test is run. */
#pragma once

#include <limits.h>
#include <unistd.h>

#include "common/core/text.h"
#include "unit.h"

/* For free(). A test is in BUILD/unit, and BUILD/include has a link into the source tree. */
static inline char *recording_path(const char *name)
{
    char program[PATH_MAX] = "";
    assert_true(readlink("/proc/self/exe", program, sizeof(program) - 1) > 0);
    *strrchr(program, '/') = '\0';
    return text_format("%s/../include/schemas/../tests/formats/%s", program, name);
}
