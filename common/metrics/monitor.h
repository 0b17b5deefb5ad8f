/* A daemon's --metrics-listen: /metrics, /livez and /readyz, for anyone who can connect. */
#pragma once

#include "metrics.h"

struct monitor {
    const char *program;
    /* Sets the daemon's gauges, before each scrape. */
    void (*collect)(void);
    /* Optional. Why the daemon is not ready, or NULL. The text is borrowed. */
    const char *(*obstacle)(void);
};

/* Borrows `monitor` for good, and listens if the setting says so. */
bool monitor_start(const struct monitor *monitor, struct error *err);

/* Appends the body of /metrics. */
void monitor_scrape(struct buffer *out);
