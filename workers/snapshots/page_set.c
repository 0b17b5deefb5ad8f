#include "page_set.h"

#include <limits.h>

#include "common/core/memory.h"

struct page_set page_set_new(size_t pages)
{
    return (struct page_set){NEW_ARRAY(uint8_t, pages / CHAR_BIT), pages};
}

void page_set_free(struct page_set *set)
{
    free(TAKE(set->bits));
}

struct bytes page_set_bytes(const struct page_set *set)
{
    return BYTES_OF(set->bits, set->pages / CHAR_BIT);
}

size_t page_set_count(const struct page_set *set)
{
    size_t count = 0;
    for (struct page_run run = {0}; page_set_next(set, &run);) {
        count += run.count;
    }
    return count;
}

void page_set_add(struct page_set *set, struct page_run run)
{
    for (size_t page = run.first; page < run.first + run.count; page++) {
        set->bits[page / CHAR_BIT] |= 1U << (page % CHAR_BIT);
    }
}

static bool has(const struct page_set *set, size_t page)
{
    return (set->bits[page / CHAR_BIT] >> (page % CHAR_BIT) & 1) != 0;
}

bool page_set_next(const struct page_set *set, struct page_run *run)
{
    size_t page = run->first + run->count;
    while (page < set->pages && !has(set, page)) {
        page += set->bits[page / CHAR_BIT] == 0 ? CHAR_BIT - page % CHAR_BIT : 1;
    }
    run->first = page;
    while (page < set->pages && has(set, page)) {
        page++;
    }
    run->count = page - run->first;
    return run->count > 0;
}

/* Adds the gaps of up to `width` pages to `gaps`, and returns how many runs that leaves. */
static size_t fill(const struct page_set *set, size_t width, struct page_set *gaps)
{
    size_t runs = 0;
    size_t end = 0;
    for (struct page_run run = {0}; page_set_next(set, &run); end = run.first + run.count) {
        if (runs > 0 && run.first - end <= width) {
            page_set_add(gaps, (struct page_run){end, run.first - end});
        } else {
            runs++;
        }
    }
    return runs;
}

struct page_set page_set_gaps_to_fill(const struct page_set *set, size_t runs_max)
{
    struct page_set gaps = page_set_new(set->pages);
    size_t width = 0;
    while (fill(set, width, &gaps) > runs_max) {
        width = 2 * width + 1;
    }
    return gaps;
}
