#pragma once

#include <stddef.h>

/* Fit for keys and tokens. */
void random_fill(void *destination, size_t size);
