/* Allocation, and release at the end of a scope.
 *
 * Every size is checked against a limit before it is allocated, and any process may die at any
 * time, so running out of memory aborts instead of being one more path to test. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed memory, for free(). */
#define NEW(type) ((type *)memory_new(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_new(count, sizeof(type)))

/* `AUTO_FREE char *text = ...;` and `AUTO_CLOSE int fd = ...;` are released on every way out. */
#define AUTO_FREE __attribute__((cleanup(memory_release)))
#define AUTO_CLOSE __attribute__((cleanup(descriptor_release)))

/* Moves ownership out of a variable, leaving NULL or -1. */
#define TAKE(pointer) ((__typeof__(pointer))memory_take(&(pointer)))
int descriptor_take(int *fd);

__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t size);
void *memory_take(void *address_of_pointer);
void memory_release(void *address_of_pointer);
void descriptor_release(int *fd);
