/* Files that hold some of a guest's pages, each at its own offset. These block. */
#pragma once

#include "common/core/error.h"
#include "page_set.h"

/* Adds the pages that are not holes, whether or not they are zeros. */
bool page_file_scan(int file, struct page_set *pages, struct error *err);

bool page_file_copy(int source, const struct page_set *pages, int destination, struct error *err);

/* Fails unless page_file_scan finds exactly the pages that were written, for a file in `folder`. */
bool page_file_check_folder(const char *folder, struct error *err);
