/* The variables in a step's words, as schemas/messages/templates.def describes them. Pure. */
#pragma once

#include "schemas/messages.h"

/* `scopes` are searched in order. The result is for free(). */
char *expand_variables(const char *text, const struct variable_list *scopes, size_t scope_count,
                       struct error *err);
