#include "access.h"

#include "cluster/ingress.h"
#include "common/core/text.h"
#include "exposures.h"

struct digest port_token(const struct sandbox_record *sandbox)
{
    return digest_hmac(bytes_of_text(sandbox->spec.secret), bytes_of_text("ports"));
}

bool port_check_access(const struct sandbox_record *sandbox, uint16_t port,
                       const struct port_exposure *exposure, const char *token, struct error *err)
{
    if (exposure != NULL && exposure->closed) {
        return error_set(err, ERR_FORBIDDEN, "port %u of this sandbox has been closed", port);
    }
    if (exposure != NULL ? exposure->is_public : ingress_of(sandbox).is_public) {
        return true;
    }
    if (token == NULL) {
        return error_set(err, ERR_FORBIDDEN,
                         "port %u of this sandbox is private: send its token in Warren-Port-Token "
                         "or E2B-Traffic-Access-Token",
                         port);
    }
    if (text_is_empty(sandbox->spec.secret) || !secrets_equal(token, port_token(sandbox).hex)) {
        return error_set(err, ERR_FORBIDDEN, "the token is not the one for this sandbox's ports");
    }
    return true;
}

struct check {
    struct request *request;
    uint16_t port;
    step_fn next;
};

static void on_exposure(void *context, const void *exposure, const struct error *err)
{
    const struct check *check = context;
    struct request *request = check->request;
    const char *token = request_header(request, PORT_TOKEN_HEADER);
    if (token == NULL) {
        token = request_header(request, E2B_PORT_TOKEN_HEADER);
    }
    struct error refusal;
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        request_fail(request, err);
    } else if (!port_check_access(request->sandbox, check->port, exposure, token, &refusal)) {
        request_fail(request, &refusal);
    } else {
        check->next(request);
    }
}

void with_port_access(struct request *request, uint16_t port, step_fn next)
{
    struct check *check = REQUEST_NEW(request, struct check);
    *check = (struct check){request, port, next};
    exposure_get(request->sandbox->id, port, on_exposure, check);
}
