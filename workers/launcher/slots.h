/* The descriptors with which a VMM starts. They are all that it can reach: it may neither open a
 * file for writing nor make a socket. */
#pragma once

enum slot {
    SLOT_STDIN,
    SLOT_STDOUT,
    SLOT_STDERR,
    SLOT_GATE,    /* a pipe: one byte lets the launcher go on, and its end makes it exit */
    SLOT_PRELOAD, /* preload.c, as a library */
    SLOT_KVM,
    SLOT_MONITOR, /* a listening socket */
    SLOT_CHANNEL, /* likewise */
    SLOT_KERNEL,
    SLOT_INITRAMFS,
    SLOT_ROOT,
    SLOT_SYSTEM,
    SLOT_DISK,
    SLOT_MEMORY,
    SLOT_STATE,
    SLOT_OVERLAY, /* overlay.h */
    SLOT_CAPTURE, /* where a snapshot's device state is written */
    SLOT_TAP,
    SLOT_NETWORK, /* a namespace to enter, which the VMM does not get */
    SLOT_COUNT,
};

/* With a slot's number after it, the name under which the VMM opens that descriptor. */
#define SLOT_PATH "/dev/fd/"
