/* Each tenant's built templates. Every change goes through here, and so into Redis. */
#pragma once

#include "common/core/loop.h"
#include "common/core/map.h"
#include "schemas/messages.h"

void registry_load(task_fn done);

/* Of struct template_record, by name. Records last until their template next changes. */
const struct map *registry_of(const char *tenant);

/* Of those maps, by tenant. */
const struct map *registry_all(void);

/* The template that a reference names, whatever its tag. Fails with ERR_NO_TEMPLATE. */
const struct template_record *registry_find(const char *tenant, const char *reference,
                                            struct error *err);

/* Whether the reference names a template that hosts bring along. */
bool registry_is_stock(const char *reference);

/* Whether the tenant may build under that name. */
bool registry_check_name(const char *tenant, const char *name, struct error *err);

/* Takes the record. */
void registry_put(struct template_record *record);

void registry_erase(const struct template_record *record);

/* Makes a finished build a version of its template, under the build's tags. */
bool registry_publish(const struct build_record *build,
                      const struct template_descriptor *descriptor, struct error *err);
