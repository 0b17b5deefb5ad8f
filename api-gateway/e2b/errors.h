/* E2B's four shapes of error. Clients branch on `code`, which is a number in all but Connect's, and
 * on the wording of the proxy's messages. Each e2b_send_* is a surface's send_error. */
#pragma once

#include "web/request.h"

void e2b_send_control_error(struct request *request, const struct error *err);
void e2b_send_envd_error(struct request *request, const struct error *err);
void e2b_send_proxy_error(struct request *request, const struct error *err);

/* {code, message}, for the body of a unary call or the last frame of a stream. */
json_t *rpc_error_json(const struct error *err);
