/* The users that VMMs run as: one each, leased from a range, or else one for them all. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

/* Sets confine_host.own_user. */
bool users_setup(struct error *err);

/* For VMMs that have none of their own. */
void users_get_shared(uid_t *uid, gid_t *gid);

/* A uid that no other VM of this host has, whichever worker runs it. It serves as the gid too. */
bool users_lease(const char *folder, uid_t *uid, struct error *err);

/* Makes an earlier worker's lease again, in case it has been cleared away. */
void users_renew(const char *folder, uid_t uid);

void users_give_back(const char *folder, uid_t uid);
