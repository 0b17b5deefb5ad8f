/* Naming sandboxes, and changing their state. Each function waits for its result. */
#pragma once

#include <jansson.h>

#include "common/core/error.h"
#include "common/host/id.h"

/* `reference` is an id, a name, or the start of just one id, with or without its "sbx_". */
bool sandbox_find(const char *reference, struct id *id, struct error *err);

/* Picks from an array of sandboxes by that rule. */
bool sandbox_pick(const json_t *sandboxes, const char *reference, struct id *id, struct error *err);

json_t *sandbox_get(const struct id *id, struct error *err);

/* The API lets sandboxes share a name, but here it would then stand for neither. */
bool sandbox_check_name_is_free(const char *name, struct error *err);

/* Waits until it runs. A failure or an interrupt leaves no sandbox behind. */
bool sandbox_create(const json_t *specification, struct id *id, struct error *err);

/* Posts `body`, which may be NULL, to the sandbox's path and `suffix`. Returns the operation's
 * `result`. */
json_t *sandbox_operate(const struct id *id, const char *suffix, const json_t *body,
                        struct error *err);

/* `action` is one that needs no body, such as "pause". */
bool sandbox_act(const struct id *id, const char *action, struct error *err);
bool sandbox_update(const struct id *id, const json_t *changes, struct error *err);
bool sandbox_delete(const struct id *id, struct error *err);

/* Deletes it as a clean-up: even after an interrupt, and with only a note if that fails. */
void sandbox_discard(const struct id *id);
