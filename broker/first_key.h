/* The operator's first API key, which a setting brings by its hash. */
#pragma once

#include "common/core/error.h"

bool first_key_check(struct error *err);

/* Stores it, if the setting is given. */
void first_key_install(void);
