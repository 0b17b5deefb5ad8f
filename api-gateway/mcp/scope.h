/* What binds a model. Whoever sets up the client chooses the key, the headers and
 * the query, and no tool can change them. Sandboxes and snapshots carry a mark of the key and the
 * headers, and tools find only those, so a model cannot borrow a sandbox that may reach more. */
#pragma once

#include "web/request.h"

/* The key of the metadata that holds a sandbox's mark. */
#define SCOPE_METADATA_KEY "warren_mcp"

enum {
    SCOPE_MARK_SIZE = 32,
};

/* It lives as long as its request. */
struct scope {
    json_t *create_body;  /* for POST /v1/sandboxes, with the mark */
    const char *profiles; /* the header X-Space-Egress-Profiles, or "" */
    char mark[SCOPE_MARK_SIZE + 1];
    bool public_ports;
};

struct scope *scope_read(struct request *request, struct error *err);

bool scope_has_sandbox(const struct scope *scope, const struct sandbox_record *sandbox);

/* A new name, for free(). The model picks none, as a name that is taken moves to the new one. */
char *scope_name_snapshot(const struct scope *scope);
bool scope_has_snapshot(const struct scope *scope, const char *name);
