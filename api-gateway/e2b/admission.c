#include "admission.h"

#include "common/core/clock.h"
#include "common/core/text.h"
#include "control.h"
#include "signers.h"
#include "target.h"
#include "web/steps.h"

struct admission {
    step_fn next;
    struct signature *signature; /* NULL if the token is what counts */
};

static struct admission *admission_new(struct request *request, step_fn next)
{
    struct admission *admission = REQUEST_NEW(request, struct admission);
    admission->next = next;
    request->state = admission;
    return admission;
}

void with_target_sandbox(struct request *request, step_fn next)
{
    struct e2b_target target = e2b_target_of(request->http);
    struct error err;
    if (target.port == 0) {
        request_refuse(request, ERR_INVALID,
                       "name the sandbox by its host name, or with both E2b-Sandbox-Id and "
                       "E2b-Sandbox-Port, a number from 1 to %d",
                       UINT16_MAX);
    } else if (e2b_name_sandbox(request, target.label, &err)) {
        with_sandbox(request, next);
    } else {
        request_fail(request, &err);
    }
}

static void enter(struct request *request)
{
    const struct admission *admission = TAKE(request->state);
    request->guest->end_on_pause = true;
    admission->next(request);
}

void with_e2b_guest(struct request *request, step_fn next)
{
    admission_new(request, next);
    with_guest(request, enter);
}

static bool check_credentials(const struct request *request, const struct signature *signature,
                              struct error *err)
{
    const struct sandbox_record *sandbox = request->sandbox;
    if (signature == NULL) {
        return envd_token_opens(sandbox, request_header(request, ENVD_TOKEN_HEADER)) ||
               error_set(err, ERR_UNAUTHORIZED, "X-Access-Token must be this sandbox's token");
    }
    struct digest token = envd_token(sandbox);
    return (!text_is_empty(sandbox->spec.secret) && signature_is_by(signature, &token)) ||
           error_set(err, ERR_UNAUTHORIZED, "invalid signature");
}

static void authenticate(struct request *request)
{
    const struct admission *admission = request->state;
    struct error err;
    if (check_credentials(request, admission->signature, &err)) {
        with_e2b_guest(request, admission->next);
    } else {
        request_fail(request, &err);
    }
}

void with_envd_access(struct request *request, step_fn next)
{
    admission_new(request, next);
    with_target_sandbox(request, authenticate);
}

static void on_signer(void *context, const char *sandbox_id, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    request->sandbox_id = request_keep(request, text_copy(sandbox_id));
    with_sandbox(request, authenticate);
}

void with_signed_access(struct request *request, const char *operation, step_fn next)
{
    const struct signed_url url = {
        .path = request_query(request, "path"),
        .operation = operation,
        .user = request_query(request, "username"),
        .expiration = request_query(request, "signature_expiration"),
        .signature = request_query(request, "signature"),
    };
    bool names_sandbox = e2b_target_of(request->http).routing != ROUTED_NOWHERE;
    if (names_sandbox &&
        (url.signature == NULL || request_header(request, ENVD_TOKEN_HEADER) != NULL)) {
        with_envd_access(request, next);
        return;
    }
    struct error err;
    struct signature *signature = signature_read(&url, clock_unix_ms(), &err);
    if (signature == NULL) {
        request_fail(request, &err);
        return;
    }
    request_defer(request, signature_free, signature);
    admission_new(request, next)->signature = signature;
    if (names_sandbox) {
        with_target_sandbox(request, authenticate);
    } else {
        signer_find(signature, on_signer, request);
    }
}
