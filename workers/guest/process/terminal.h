/* Pseudo-terminals. */
#pragma once

#include "schemas/messages.h"

/* On success both descriptors are the caller's. */
bool terminal_open(const struct terminal_size *size, int *master, int *slave, struct error *err);

bool terminal_resize(int master, const struct terminal_size *size, struct error *err);
