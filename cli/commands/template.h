/* What the files of `warren template` share. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "command.h"

extern const struct command_definition template_build_command;
extern const struct command_definition template_builds_command;
extern const struct command_definition template_logs_command;
extern const struct command_definition template_cancel_command;

/* Prints the build's log until it has ended, and returns the build. */
json_t *build_follow(const char *id, FILE *out, struct error *err);

json_t *build_cancel(const char *id, struct error *err);

/* Fails with its error, unless it has succeeded. */
bool build_check(const json_t *build, struct error *err);
