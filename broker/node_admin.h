/* What operators ask of nodes. */
#pragma once

#include "common/bus/bus.h"

/* The handlers of CALL_CLUSTER_STATUS and CALL_MANAGE_NODE. */
void node_admin_report(struct bus_exchange *exchange, const void *request);
void node_admin_serve(struct bus_exchange *exchange, const void *request);
