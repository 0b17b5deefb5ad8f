/* Messages in files, with a format version. These block. */
#pragma once

#include "schemas/messages.h"

/* Atomic, and not synced: most records describe processes, which a power cut ends too. */
bool record_write(const char *folder, const char *name, const struct message_type *type,
                  const void *message, struct error *err);

/* The result is the caller's to free(). Fails with ERR_NO_PATH if there is no such file,
 * ERR_UNSUPPORTED if a later release wrote it, and ERR_PROTOCOL if it is damaged. */
void *record_read(const char *folder, const char *name, const struct message_type *type,
                  struct error *err);

/* Whether a failed read shows that there is no record, and not just that it cannot be read now. */
bool record_is_absent(const struct error *err);
