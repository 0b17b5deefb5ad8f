/* Reads the bodies of lifecycle calls. What they give lives as long as the request. */
#pragma once

#include "web/request.h"

/* Set the spec's timeout to the route's default first. */
bool e2b_read_spec(struct request *request, struct sandbox_spec *spec, struct error *err);

/* Adds the variables by which programs know that they run in an E2B sandbox, and in which. */
void e2b_add_variables(struct request *request, const char *sandbox_id, struct sandbox_spec *spec);

/* Whole seconds. Leaves `*timeout_ms` alone without the field. */
bool e2b_read_timeout(const json_t *body, const char *field, uint64_t *timeout_ms,
                      struct error *err);

/* `field: false` asks to keep only the disk. */
bool e2b_read_disk_only(const json_t *body, const char *field, bool *disk_only, struct error *err);

/* A template's or a snapshot's name, without the caller's own "TENANT/" before it. */
const char *e2b_without_team(const struct request *request, const char *reference);
