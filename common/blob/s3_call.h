/* One request to S3, repeated if its failure may pass, and the little XML that answers hold. */
#pragma once

#include "common/outbound/fetch.h"

struct s3_request {
    const char *method;
    const char *url;
    const char *range;          /* a whole header, or NULL */
    struct bytes body;          /* borrowed until the end */
    size_t response_size;       /* how much of an object is wanted; 0 for any other request */
    const struct s3_keys *keys; /* borrowed until the end; NULL for a presigned URL */
    /* Optional, and static: the root element that a whole answer has. S3 may send its 200 before
     * it has done the work, so only that element shows that it has. */
    const char *result;
    uint64_t timeout_ms; /* as for fetch */
};

/* A refusal is a failure: ERR_NOT_FOUND for a missing object, or ERR_BAD_RANGE past its end. */
void s3_call(const struct s3_request *request, fetch_fn done, void *context);

/* The text of the next element of that name, for free(), or NULL. It moves `xml` past it. What we
 * ask for never holds an entity, so none is decoded. */
char *s3_next_element(struct bytes *xml, const char *name);
