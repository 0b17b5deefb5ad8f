/* Reads what native requests ask of a sandbox. Results are checked against cluster/rules.h, and
 * borrow from the JSON and the request. */
#pragma once

#include "web/request.h"

/* The fields of a create. It also chooses the sandbox's secret. */
bool native_read_spec(struct request *request, const json_t *body, struct sandbox_spec *spec,
                      struct error *err);

/* The fields of a PATCH. */
bool native_read_patch(struct request *request, const json_t *body, struct operate_request *order,
                       struct error *err);

/* A duration of whole seconds, for a sandbox's deadline. */
bool native_read_timeout(const json_t *body, const char *field, uint64_t *timeout_ms,
                         struct error *err);
