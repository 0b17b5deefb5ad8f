/* The link between a guest and its tap. Each is alone in a namespace, so all have the same one, and
 * a restored guest has nothing to change. Snapshots hold these values: they can never change. */
#pragma once

/* From the range that RFC 7335 sets aside for a link that no packet leaves. */
#define GUEST_ADDRESS "192.0.0.2"
#define GUEST_GATEWAY "192.0.0.1" /* also its resolver */
#define GUEST_NETMASK "255.255.255.252"

#define GUEST_MAC "06:00:c0:00:00:02"
#define GUEST_GATEWAY_MAC "06:00:c0:00:00:01"

#define GUEST_TAP_NAME "tap0"

enum {
    GUEST_MTU = 1500,
};
