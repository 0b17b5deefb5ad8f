/* Where each daemon of a local cluster serves its metrics. They count upwards from the port of
 * --metrics-listen, in the order gateway, broker, worker-1, egress-1, worker-2, ... */
#pragma once

#include "common/core/error.h"

/* Checks that all are free, and holds them until the process ends. From a port of 0, each is any
 * free one. Without the setting it does nothing. */
bool metrics_ports_reserve(struct error *err);

/* For the daemon's --metrics-listen: "" if it has none. Borrowed for good. */
const char *metrics_port_of(const char *daemon);

/* Writes FOLDER/metrics-targets.json for Prometheus's file_sd_configs, or removes a stale one. */
bool metrics_ports_publish(const char *folder, struct error *err);
