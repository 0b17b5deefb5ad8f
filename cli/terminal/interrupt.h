/* Waiting, and the signals that cut it short.
 *
 * A command is a plain sequence of steps. A step starts its work on the loop, and runs the loop
 * until that is done. Signals keep their default effect, unless the command has something to clean
 * up and calls interrupt_catch; then they make the current wait fail with ERR_CANCELED. */
#pragma once

#include <stdint.h>

#include "common/core/error.h"

/* SIGINT, SIGTERM, SIGQUIT and SIGHUP. */
void interrupt_catch(void);

/* Offers each of them to `divert` first, which returns whether it has dealt with it. NULL ends
 * that. */
void interrupt_divert(bool (*divert)(void *context, int number), void *context);

/* The signal that last interrupted, or 0. */
int interrupt_signal(void);

/* Fails if there has been an interrupt. */
bool interrupt_check(struct error *err);

/* Lets the steps of a clean-up run, until the next interrupt. */
void interrupt_dismiss(void);

/* Runs the loop until `*done`. After an interrupt it waits for at most `grace_ms` more. */
bool wait_until(const bool *done, uint64_t grace_ms, struct error *err);

bool wait_for(uint64_t delay_ms, struct error *err);
