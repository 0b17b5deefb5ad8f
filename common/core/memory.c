#include "memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (memory == NULL) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return checked(count == 0 || size == 0 ? calloc(1, 1) : calloc(count, size));
}

void *memory_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size == 0 ? 1 : size));
}

void *memory_take(void *address_of_pointer)
{
    void *taken = NULL;
    memcpy(&taken, address_of_pointer, sizeof(taken));
    memset(address_of_pointer, 0, sizeof(taken));
    return taken;
}

void memory_release(void *address_of_pointer)
{
    free(memory_take(address_of_pointer));
}

int descriptor_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

void descriptor_release(int *fd)
{
    if (*fd >= 0) {
        close(descriptor_take(fd));
    }
}
