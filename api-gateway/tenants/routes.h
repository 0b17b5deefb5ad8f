/* The native API's routes for tenants, keys and logs. */
#pragma once

#include "web/router.h"

extern const struct route tenant_routes[];
extern const struct route key_routes[];
extern const struct route log_routes[];
extern const struct route usage_routes[];

/* The tenant that a request is about: its caller's, unless `named` is set. Only an operator may
 * name another; to anyone else, another tenant does not exist. */
const char *tenant_choose(const struct request *request, const char *named, struct error *err);

/* The same by the query's `tenant`. For an operator who names none, `*tenant` is NULL: all. */
bool tenant_choose_or_all(const struct request *request, const char **tenant, struct error *err);
