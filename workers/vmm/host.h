/* Facts about the host's CPU. */
#pragma once

#include "common/core/buffer.h"

/* Whether guests can run on KVM. If not, `why_not` says what is missing. */
bool host_has_kvm(struct error *why_not);

/* Whether the CPU is itself QEMU's emulator, as in `make test-kvm`. */
bool host_is_emulated(void);

/* Appends the CPU's make, model and features. */
void host_describe_cpu(struct buffer *out);

/* The rate of the counter that an emulated guest sees as its TSC. Takes a few milliseconds. */
uint64_t host_measure_tsc_khz(void);
