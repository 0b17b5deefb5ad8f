/* What both APIs do with secrets. Each function ends the request, through `done` on success. */
#pragma once

#include "schemas/calls.h"
#include "web/request.h"

typedef void (*network_fn)(struct request *request, const struct network_reply *reply);

/* Calls the broker for a network_reply. A change that some host has not confirmed is a failure. */
void network_call(struct request *request, enum call call, const void *message, network_fn done);

enum secret_write {
    SECRET_CREATE, /* the body's `name`, which must be new */
    SECRET_ROTATE, /* the path's {secret}, which must exist */
    SECRET_PUT,    /* the path's, whichever */
};

/* Takes `value`, `hosts` and `metadata` from the body. */
void secret_write(struct request *request, enum secret_write how, network_fn done);

/* CALL_FIND_SECRETS or CALL_DELETE_SECRET, for the path's {secret}. */
void secret_call(struct request *request, enum call call, network_fn done);

/* In order of their names. `after_name` may be NULL. */
void secret_list(struct request *request, const char *after_name, size_t limit, network_fn done);

/* An object, as a new reference. */
json_t *secret_metadata(const struct secret_record *secret);
