/* Turns inotify's events into file_events, for one folder or a whole tree. These block, and one
 * thread at a time may use a notifier. */
#pragma once

#include "outbox.h"

struct notifier;

/* `path` stands for the request's folder. Both are borrowed while it lives. */
struct notifier *notifier_open(const char *path, const struct watch_request *request,
                               struct error *err);

/* Readable when there is something to collect. */
int notifier_descriptor(const struct notifier *notifier);

/* Adds an EVENT for every change made before the call. It does not wait for any. */
void notifier_collect(struct notifier *notifier, struct outbox *events);

/* Takes NULL. */
void notifier_close(struct notifier *notifier);
