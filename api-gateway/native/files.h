/* What the native API's file routes share. */
#pragma once

#include "web/request.h"

/* Reads a path that must be there and not empty from `object`, and `user` from the request's body.
 */
bool native_read_place(const struct request *request, const json_t *object, const char *field,
                       struct file_place *place, struct error *err);

/* For a file_write_request or a file_move_request: NULL unless the request has a key. */
const char *native_change_id(struct request *request, size_t index);
