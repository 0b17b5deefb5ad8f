/* A request may last for days, and must not outlast its key. */
#pragma once

#include "common/host/digest.h"
#include "request.h"

/* Hangs up on the request's client soon after the key with this hash is revoked. */
void key_watch(struct request *request, const struct digest *hash);
