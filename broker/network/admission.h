/* Turns what a request asks for into the sandbox_network that is stored. Each result is for free(),
 * and holds no secret in the clear. `key_id` is the caller's API key, and may be empty. */
#pragma once

#include "schemas/messages.h"

/* Checks what the wish refers to, seals its inline secrets, and settles its standing profiles. */
struct sandbox_network *network_admit(const char *tenant, const char *key_id,
                                      const struct sandbox_network *wish, struct error *err);

/* `heir`, under the ceilings of `ancestor` too. */
struct sandbox_network *network_inherit(const struct sandbox_network *heir,
                                        const struct sandbox_network *ancestor, struct error *err);
