/* Between the worker and warren-netns, which does for it what only a process with one thread can.
 *
 *   warren-netns create   makes a namespace, its tap and its rules, and sends all of netns_slot
 *   warren-netns listen   joins the namespace that is its stdin, and sends the listeners alone
 *
 * Its stdout is a Unix socket for packets, on which it sends one: the descriptors, or else the text
 * of an error. */
#pragma once

#define NETNS_CREATE "create"
#define NETNS_LISTEN "listen"

enum netns_slot {
    NETNS_CONNECTIONS,
    NETNS_QUERIES,
    NETNS_LISTENER_COUNT,
    NETNS_NAMESPACE = NETNS_LISTENER_COUNT,
    NETNS_TAP,
    NETNS_SLOT_COUNT,
};
