/* SPACE's port exposures, which decide who may reach a port by its host name (ports/access.h). */
#include "common/core/clock.h"
#include "common/core/text.h"
#include "native.h"
#include "ports/access.h"
#include "ports/exposures.h"
#include "ports/names.h"
#include "web/fields.h"
#include "web/idempotency.h"
#include "web/json.h"
#include "web/steps.h"

/* Gateways read an exposure for each request, so it applies at once, and no bridge reports on it.
 */
static json_t *exposure_json(const struct request *request, const struct port_exposure *exposure)
{
    json_t *object =
        json_pack("{s:o, s:s, s:s, s:s, s:s, s:n, s:n, s:n, s:n, s:o, s:o, s:n, s:n}", "port",
                  json_of_number(exposure->port), "protocol", "tcp", "visibility",
                  exposure->is_public ? "public" : "private", "desired_state",
                  exposure->closed ? "closed" : "open", "apply_state", "applied", "last_error",
                  "last_bridge_status", "last_applied_bridge_generation", "last_observed_at",
                  "created_at", json_of_time(exposure->created_at), "updated_at",
                  json_of_time(exposure->updated_at), "url", "token");
    if (!exposure->closed) {
        AUTO_FREE char *url =
            port_url(request->http, request->sandbox_id, (uint16_t)exposure->port);
        json_object_set_new(object, "url", json_of_text(url));
    }
    if (!exposure->closed && !exposure->is_public) {
        json_object_set_new(object, "token", json_string(port_token(request->sandbox).hex));
    }
    return object;
}

static void on_listed(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct port_exposure_list *exposures = &((const struct port_exposures *)reply)->exposures;
    json_t *list = json_array();
    for (size_t i = 0; i < exposures->count; i++) {
        json_array_append_new(list, exposure_json(request, &exposures->items[i]));
    }
    request_reply(request, 200, json_pack("{s:o}", "exposures", list));
}

static void list_exposures(struct request *request)
{
    exposure_list(request->sandbox_id, on_listed, request);
}

static void handle_list(struct request *request)
{
    with_sandbox(request, list_exposures);
}

static void on_stored(void *context, const void *exposure, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
    } else {
        request_reply(request, 200,
                      json_pack("{s:o}", "exposure", exposure_json(request, exposure)));
    }
}

static void on_earlier(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    struct port_exposure *exposure = request->state;
    const struct port_exposure *earlier = reply;
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        request_fail(request, err);
        return;
    }
    exposure->updated_at = clock_unix_ms();
    exposure->created_at = earlier != NULL ? earlier->created_at : exposure->updated_at;
    if (exposure->closed && earlier != NULL) {
        exposure->is_public = earlier->is_public;
    }
    const struct idempotency *idempotency = request->idempotency;
    exposure_put(request->sandbox_id, exposure, idempotency->has_key ? idempotency->uuid.text : "",
                 on_stored, request);
}

static void find_earlier(struct request *request)
{
    const struct port_exposure *exposure = request->state;
    exposure_get(request->sandbox_id, (uint16_t)exposure->port, on_earlier, request);
}

static void bind_key(struct request *request)
{
    with_idempotency(request, find_earlier);
}

static bool read_exposure(const struct request *request, struct port_exposure *exposure,
                          struct error *err)
{
    const char *protocol = "tcp";
    const char *visibility = "private";
    if (!text_to_number(request_parameter(request, "port"), UINT16_MAX, &exposure->port) ||
        exposure->port == 0) {
        return error_invalid(err, "port", "port must be a number from 1 to %d", UINT16_MAX);
    }
    if (!field_text(request->json, "protocol", &protocol, err) ||
        (!exposure->closed && !field_text(request->json, "visibility", &visibility, err))) {
        return false;
    }
    if (!text_equal(protocol, "tcp")) {
        return error_invalid(err, "protocol", "protocol must be tcp");
    }
    exposure->is_public = text_equal(visibility, "public");
    return exposure->is_public || text_equal(visibility, "private") ||
           error_invalid(err, "visibility", "visibility must be private or public");
}

static void change_exposure(struct request *request, bool closed)
{
    struct port_exposure *exposure = REQUEST_NEW(request, struct port_exposure);
    request->state = exposure;
    exposure->closed = closed;
    struct error err;
    if (read_exposure(request, exposure, &err)) {
        with_sandbox(request, bind_key);
    } else {
        request_fail(request, &err);
    }
}

static void handle_open(struct request *request)
{
    change_exposure(request, false);
}

static void handle_close(struct request *request)
{
    change_exposure(request, true);
}

const struct route native_port_routes[] = {
    {"GET", SANDBOX_PATH "/ports", .handle = handle_list},
    {"POST", SANDBOX_PATH "/ports/{port}/open", .handle = handle_open},
    {"POST", SANDBOX_PATH "/ports/{port}/close", .handle = handle_close},
    {0},
};
