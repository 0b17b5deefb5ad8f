/* The flags that describe a sandbox or a command, and the API's bodies that they make. */
#pragma once

#include <jansson.h>

#include "syntax/flags.h"

extern const struct flag sandbox_flags[];
extern const struct flag env_flags[];
extern const struct flag process_flags[];

/* From sandbox_flags, env_flags and policy_body.h's. Without --idle-timeout it takes
 * `default_idle_timeout`, if that is not NULL. */
json_t *sandbox_body(const struct arguments *arguments, const char *default_idle_timeout,
                     struct error *err);

/* From process_flags and env_flags. `argv` ends in NULL. */
json_t *command_body(const struct arguments *arguments, const char *const *argv, struct error *err);

/* Each sets a field of `body` from a flag, if that is given. */
bool body_set_text(json_t *body, const char *key, const struct arguments *arguments,
                   const char *flag, struct error *err);
bool body_set_time(json_t *body, const char *key, const struct arguments *arguments,
                   const char *flag, struct error *err);
bool body_set_pairs(json_t *body, const char *field, const struct arguments *arguments,
                    const char *flag, struct error *err);

/* `resources`, from --cpus and --memory. */
bool body_set_shape(json_t *body, const struct arguments *arguments, struct error *err);
