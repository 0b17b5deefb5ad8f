/* KVM emulates a guest's old interval timer (the PIT) on a kernel thread, which starts outside the
 * VM's cgroup. A guest can keep it busy. */
#pragma once

#include "confine.h"

/* Moves the thread of that VMM, if it has one, into its cgroup, in the background. The thread is
 * named after the pid that the VMM sees, so that of a VMM in a pid namespace cannot be found. */
void timer_thread_confine(const struct confinement *confinement);
