/* One message from a session, on a WebSocket or as a server-sent event. */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"

/* Returns its fields, and appends the bytes of its `data_base64`, if any, to `data`. */
json_t *frame_parse(struct bytes json, struct buffer *data, struct error *err);
