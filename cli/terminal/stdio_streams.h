/* Bulk reads of stdin and writes to stdout and stderr, on the thread pool.
 *
 * The descriptors are shared with the shell and its other children, so they must not be made
 * non-blocking; and the loop must go on hearing signals while a slow reader holds up a write. */
#pragma once

#include "common/core/buffer.h"
#include "common/core/loop.h"

/* A failed write has this detail if its reader had gone. */
#define READER_GONE "reader_gone"

/* Opens /dev/null in place of any that is closed, so that no socket takes its number. */
void stdio_ensure_open(void);

/* Reads once, and gives no bytes at the end of the file. They last until the next read, which may
 * not begin earlier. */
void stdin_read(void (*done)(void *context, struct bytes bytes, const struct error *err),
                void *context);

/* Queues the bytes, in order across both descriptors. When it returns false, stop your source
 * until the watcher hears of room. */
bool output_write(int fd, struct bytes bytes);

/* `changed` gets NULL when there is room again, or the error once a write has failed, after which
 * all output is dropped. NULL ends that. */
void output_watch(done_fn changed, void *context);

/* Waits until all has been written. */
bool output_flush(struct error *err);
