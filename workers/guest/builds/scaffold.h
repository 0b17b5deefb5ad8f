/* What a command needs of the sandbox that builds, and the template must not keep: mount points,
 * its resolver, its names, and the CA that inspects its TLS. These make a layer of their own. */
#pragma once

#include "schemas/messages.h"

#define SCAFFOLD_LAYER "scaffold"

/* Makes that layer anew, to lie on the task's. */
bool scaffold_make(const struct build_task *task, struct error *err);

/* A file that a command has changed is copied into its layer whole. This takes ours out again. */
bool scaffold_clear_from(const char *layer, struct error *err);
