/* A registry's WWW-Authenticate header. Pure. */
#pragma once

#include <stdbool.h>

bool challenge_is(const char *header, const char *scheme);

/* The value of one of its parameters, for free(), or NULL. */
char *challenge_parameter(const char *header, const char *name);
