#pragma once

#include "sandbox/user.h"
#include "schemas/messages.h"

/* A command's environment, as for execve, in one allocation for free(). Later wins: the defaults
 * for `user`, the template's variables, the sandbox's, the command's own. */
char **environment_build(const struct user *user, const struct variable_list *sandbox_variables,
                         const struct command *command, struct error *err);

/* NULL if it has no such variable. */
const char *environment_get(char *const *environment, const char *name);
