/* A guest could fetch an echo of a secret in ranges too short to be recognised. So the origin is
 * asked for a margin on either side, which is masked with the rest and then cut off. Pure. */
#pragma once

#include "common/core/error.h"
#include "common/http/range.h"

/* A wider Range header, for the caller to free(); NULL unless `asked` is one range of bytes. */
char *wide_range_ask(const char *asked, uint64_t margin);

/* From the origin's Content-Range, which may be NULL: what to answer the guest, with the offset
 * counted in the origin's body. Fails with ERR_UPSTREAM if that lacks the start of the range. */
bool wide_range_narrow(const char *asked, const char *content_range, struct http_range *answer,
                       struct error *err);
