/* When an HTTP request is worth repeating, and how soon. */
#pragma once

#include "fetch.h"

/* Whether the status tells of trouble that may pass. */
bool retry_may_help(const struct fetch_response *response);

/* The pause after the try of that number, counted from 1. It doubles from `first_ms`, and up to
 * half as much again is added by chance, so that clients that failed together return apart. */
uint64_t retry_pause_ms(uint64_t first_ms, unsigned tries);
