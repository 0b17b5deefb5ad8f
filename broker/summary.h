/* How the cluster stands, for /v1/status and for the metrics. */
#pragma once

#include "common/bus/bus.h"

/* For free(). With a tenant's name, all but the hosts and the pools is that tenant's part. */
struct cluster_summary *summary_take(const char *tenant);

/* A create has been served, from a pool or not. */
void summary_note_claim(bool was_warm);

/* The handler of CALL_SUMMARIZE. */
void summary_serve(struct bus_exchange *exchange, const void *request);
