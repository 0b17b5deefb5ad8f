/* The settings of schemas/settings.def, from flags, the environment and a file. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/core/error.h"

enum program {
    PROGRAM_UP = 1,
    PROGRAM_GATEWAY = 2,
    PROGRAM_BROKER = 4,
    PROGRAM_WORKER = 8,
    PROGRAM_EGRESS = 16,
};

struct settings {
#define TEXT(name, ...) const char *name;
#define NUMBER(name, ...) uint64_t name;
#define DURATION(name, ...) uint64_t name##_ms;
#define SWITCH(name, ...) bool name;
#include "schemas/settings.def"
#undef TEXT
#undef NUMBER
#undef DURATION
#undef SWITCH
};

/* Filled once, at the start. */
extern struct settings settings;

/* `arguments` are the flags alone, ending in NULL. */
bool settings_load(enum program program, char *const *arguments, struct error *err);

/* Lists the program's flags. */
void settings_print_help(enum program program, FILE *out);

/* Puts the settings that were given, by any means, into the environment, for child processes. */
void settings_export(void);
