/* The web console's files. Its pages are clients of the native API, like any other. */
#pragma once

#include "common/host/digest.h"
#include "web/router.h"

struct console_asset {
    const char *path; /* below /console/ */
    const char *text;
    struct digest digest; /* of the text; empty until it is first served */
};

/* Made by cmake/console.cmake. Ends with {0}. */
extern struct console_asset console_assets[];

extern const struct surface console_surface;
