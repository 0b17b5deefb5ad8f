/* A set of a guest's pages: a bit for each, lowest first. No I/O. */
#pragma once

#include "common/core/buffer.h"

struct page_set {
    uint8_t *bits;
    size_t pages; /* a multiple of 8 */
};

struct page_run {
    size_t first;
    size_t count;
};

#define AUTO_PAGE_SET __attribute__((cleanup(page_set_free))) struct page_set

/* It begins empty. */
struct page_set page_set_new(size_t pages);
void page_set_free(struct page_set *set);

struct bytes page_set_bytes(const struct page_set *set);
size_t page_set_count(const struct page_set *set);
void page_set_add(struct page_set *set, struct page_run run);

/* Moves `run`, which begins zeroed, to the next run of pages in the set. False after the last. */
bool page_set_next(const struct page_set *set, struct page_run *run);

/* The narrowest gaps between runs, enough of them that filling them leaves at most `runs_max`. */
struct page_set page_set_gaps_to_fill(const struct page_set *set, size_t runs_max);
