/* What this worker is called in the cluster, and how others reach it. */
#pragma once

#include "schemas/messages.h"

/* Reads the settings, once. */
bool identity_load(struct error *err);

/* Only the name, the addresses and the labels are filled in. */
const struct node_info *identity_info(void);

/* What proves the name to a broker on another host, or NULL. */
const char *identity_token(void);
