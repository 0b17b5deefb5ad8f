/* The HTTP proxy: it carries flows of plain HTTP, and of TLS that is inspected.
 *
 *   guest ──▶ session ──▶ request: judged, given its secrets, written out afresh ──▶ origins
 *         ◀────────────── reply: masked ◀──────────────────────────────────────────
 *
 * No byte of a guest's head reaches an origin as it came, and a flow leads to one host, which every
 * request on it must name. */
#pragma once

#include "flow.h"

/* Reads the authorities that origins are checked against, so it comes before the seccomp filter. */
bool inspect_start(struct error *err);

/* Becomes the flow's carrier. If it cannot, it logs why and ends the flow. */
void inspect_carry(const struct handover *handover);
