/* What the worker says of this guest's template, in a file of the initramfs. So a snapshot carries
 * it along, even one of the disk alone. */
#pragma once

#include "schemas/messages.h"

/* Call it before leaving the initramfs. */
bool template_load(struct error *err);

bool template_is_present(void);

/* All empty for an image that has no such file. */
const struct guest_template *template_get(void);

/* An image may name a folder that it lacks. If that cannot be made, commands will say so. */
void template_make_workdir(void);
