#include "excerpt.h"

#include <sys/param.h>

void excerpt_add(struct excerpt *excerpt, struct bytes bytes)
{
    size_t head_limit = excerpt->limit / 2;
    size_t tail_limit = excerpt->limit - head_limit;
    size_t for_head = MIN(bytes.size, head_limit - excerpt->head.size);
    buffer_append(&excerpt->head, BYTES_OF(bytes.data, for_head));
    buffer_append(&excerpt->tail, bytes_after(bytes, for_head));
    if (excerpt->tail.size > tail_limit) {
        size_t excess = excerpt->tail.size - tail_limit;
        buffer_consume(&excerpt->tail, excess);
        excerpt->dropped += excess;
    }
}

struct bytes excerpt_join(struct excerpt *excerpt)
{
    buffer_append(&excerpt->head, buffer_bytes(&excerpt->tail));
    buffer_free(&excerpt->tail);
    return buffer_bytes(&excerpt->head);
}

void excerpt_free(struct excerpt *excerpt)
{
    buffer_free(&excerpt->head);
    buffer_free(&excerpt->tail);
}
