#include "excerpt.h"

#include <assert.h>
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

size_t excerpt_size(const struct excerpt *excerpt)
{
    return excerpt->head.size + excerpt->tail.size;
}

void excerpt_narrow(struct excerpt *excerpt, size_t limit)
{
    assert(excerpt->dropped == 0);
    struct excerpt narrowed = {.limit = limit};
    excerpt_add(&narrowed, buffer_bytes(&excerpt->head));
    excerpt_add(&narrowed, buffer_bytes(&excerpt->tail));
    excerpt_free(excerpt);
    *excerpt = narrowed;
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
