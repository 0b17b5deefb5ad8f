/* Which cluster this worker belongs to, and how far it has seen that cluster get. A broker compares
 * these with Redis, to notice a store that was emptied or rolled back. */
#pragma once

#include "schemas/messages.h"

bool membership_load(struct error *err);

const struct membership_record *membership_get(void);

/* These two store the record in the background. */
void membership_join(const char *cluster_id);
/* Neither number ever falls. */
void membership_advance(uint64_t generation, uint64_t epoch);
