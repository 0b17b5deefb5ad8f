/* Which files have changed, and when: one record a path, for the paths that changed last. It does
 * no I/O, and is told the time. */
#pragma once

#include "outbox.h"

struct history;

/* `name` tells its cursors from those of any other history. */
struct history *history_new(uint64_t name, uint64_t now);
void history_free(struct history *history);

/* `root` is borrowed while the history lives. */
void history_note(struct history *history, const char *root, const struct file_event *event,
                  uint64_t now);

/* Adds a CHANGE for each file that the request asks for, unless it is NULL, then the REPLY. */
bool history_report(const struct history *history, const struct changes_request *request,
                    uint64_t now, struct outbox *out, struct error *err);
