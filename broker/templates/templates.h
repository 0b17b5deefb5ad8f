/* Built templates, as the rest of the broker sees them.
 *
 *   registry       each tenant's templates: names, versions and tags
 *   images         what a digest stands for, kept while anything was made from it
 *   objects        what the blob store holds of them; grants hands out the ways to it
 *   collector      removes what nothing needs
 *   builds         the queue and its logs; runs takes one through a worker
 *   reservations   the pools that tenants ask for */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"

/* Reads all of that from Redis, after the nodes. */
void templates_load(task_fn done);
void templates_start(void);

/* If the spec names one of the tenant's built templates, fixes its built_digest and fills in the
 * sizes that it leaves open. The spec then borrows from the catalogue, until that next changes. */
bool templates_resolve(const char *tenant, struct sandbox_spec *spec, struct error *err);

bool templates_has_name(const char *tenant, const char *name);

/* Gateways' calls. */
void templates_serve_find(struct bus_exchange *exchange, const void *request);
void templates_serve_delete(struct bus_exchange *exchange, const void *request);
void templates_serve_tag(struct bus_exchange *exchange, const void *request);
void templates_serve_untag(struct bus_exchange *exchange, const void *request);
void collector_serve_prune(struct bus_exchange *exchange, const void *request);
void grants_serve_find_upload(struct bus_exchange *exchange, const void *request);
void grants_serve_begin_upload(struct bus_exchange *exchange, const void *request);
void grants_serve_end_upload(struct bus_exchange *exchange, const void *request);
void builds_serve_submit(struct bus_exchange *exchange, const void *request);
void builds_serve_find(struct bus_exchange *exchange, const void *request);
void builds_serve_cancel(struct bus_exchange *exchange, const void *request);
void reservations_serve_put(struct bus_exchange *exchange, const void *message);
void reservations_serve_list(struct bus_exchange *exchange, const void *request);

/* Workers' calls. */
void grants_serve_describe(struct bus_exchange *exchange, const void *message);
void grants_serve_object(struct bus_exchange *exchange, const void *message);
