/* Reads a native policy's network_credential_rules. */
#pragma once

#include "web/request.h"

bool credential_rules_read(struct request *request, const json_t *document,
                           struct sandbox_network *network, struct error *err);
