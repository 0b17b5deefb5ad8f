/* The rows of schemas/settings.def, for what describes them. */
#pragma once

#include "settings.h"

enum setting_kind {
    SETTING_TEXT,
    SETTING_NUMBER,
    SETTING_DURATION,
    SETTING_SWITCH,
};

struct setting {
    const char *name;
    void *value;
    enum setting_kind kind;
    unsigned programs;
    const char *fallback;
    const char *placeholder;
    const char *help;
    uint64_t min;
    uint64_t max;
};

/* NULL past the last. */
const struct setting *setting_at(size_t index);

/* What a flag, a variable or the file said of it, or NULL. */
const char *setting_given(const struct setting *setting);

/* Such as "--pool-max", for free(). */
char *setting_flag(const char *name);
