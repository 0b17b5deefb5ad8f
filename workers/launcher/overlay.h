/* An overlay holds the pages in which a snapshot's memory differs from its boot's.
 *
 * It is a sparse file with each such page at its own offset, and after the end of memory a bit for
 * each page, lowest first, that says whether it is there. */
#pragma once

enum {
    OVERLAY_PAGE = 4096,
    /* Each run of pages costs a VMM two mappings, of which Linux allows 65530 by default. */
    OVERLAY_RUNS_MAX = 16384,
};
