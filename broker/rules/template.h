/* What a reference to a template means. Pure. */
#pragma once

#include "schemas/messages.h"
#include "schemas/stock.h"

struct template_choice {
    char name[TEMPLATE_REFERENCE_MAX + 1];
    char digest_prefix[TEMPLATE_REFERENCE_MAX + 1]; /* empty: any */
};

/* Takes NAME, NAME:TAG or NAME@DIGEST. Fails with ERR_NO_TEMPLATE. */
bool template_parse(const char *reference, struct template_choice *choice, struct error *err);

/* The host's own build of it, borrowed from `info`, or NULL. */
const struct template_info *template_on_host(const struct template_choice *choice,
                                             const struct node_info *info);
