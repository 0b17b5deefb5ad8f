/* Layers as one root, in which changes go to a new layer's folder. */
#pragma once

#include "common/core/message.h"

/* Where a step's root is mounted, and the one that it copies from. */
#define STACK_ROOT "root"
#define STACK_SOURCE "source"

/* Makes BUILD_FOLDER, with the layer BUILD_OWN_LAYER. */
bool stack_prepare(struct error *err);

/* `top`, unless NULL, is one more layer. `upper` is made anew. */
bool stack_mount(struct texts layers, const char *top, const char *upper, const char *target,
                 struct error *err);
bool stack_unmount(const char *target, struct error *err);
