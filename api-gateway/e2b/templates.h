/* What E2B's routes for templates, builds and snapshots share. */
#pragma once

#include "web/request.h"

/* A build's id as E2B's clients need it: the UUID, borrowed. */
const char *e2b_build_id(const char *id);

json_t *e2b_view_tags(struct texts tags);

/* templateID, public, aliases and names. */
json_t *e2b_view_names(const char *tenant, const char *name);

/* The name of the upload that a client's hash of a step's files stands for. Nobody can check such a
 * hash, so these names are kept apart from those that are digests. NULL on failure. */
const char *e2b_upload_name(struct request *request, const char *files_hash, struct error *err);

/* Reads the body that starts a build. The recipe borrows from the request. */
bool e2b_read_recipe(struct request *request, struct build_recipe *recipe, struct error *err);

/* The handler for the snapshot that the path's {template} names. */
void e2b_delete_snapshot(struct request *request);
