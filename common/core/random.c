#include "random.h"

#include <stdlib.h>
#include <uv.h>

void random_fill(void *destination, size_t size)
{
    if (uv_random(NULL, NULL, destination, size, 0, NULL) != 0) {
        abort();
    }
}
