#include "identity.h"

#include <stdlib.h>

static struct bind_request *identity;

const struct bind_request *identity_get(void)
{
    return identity;
}

void identity_set(const struct bind_request *request)
{
    free(identity);
    identity = request == NULL ? NULL : MESSAGE_COPY(bind_request, request);
}
