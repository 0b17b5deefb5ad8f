#include "scope.h"

#include "cluster/sandboxes.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "native/spec.h"
#include "network/document.h"
#include "schemas/stock.h"
#include "web/body.h"
#include "web/fields.h"

#define SETTINGS_HEADER "Warren-Sandbox"
#define DEFAULT_IDLE_TIMEOUT "1h" /* models forget to clean up */

static void make_mark(struct scope *scope, const char *key_id)
{
    AUTO_FREE char *body = json_dumps(scope->create_body, JSON_COMPACT | JSON_SORT_KEYS);
    AUTO_FREE char *settings = text_format("%s%s", body, scope->profiles);
    struct digest digest = digest_hmac(bytes_of_text(key_id), bytes_of_text(settings));
    text_store(scope->mark, sizeof(scope->mark), digest.hex);
}

/* Takes the reference. */
static void set_default(json_t *body, const char *field, json_t *value)
{
    json_auto_t *kept = value;
    if (field_get(body, field) == NULL) {
        json_object_set(body, field, kept);
    }
}

static bool read_create_body(struct request *request, struct scope *scope, struct error *err)
{
    const char *header = request_header(request, "warren-sandbox");
    json_t *body = body_parse_object(bytes_of_text(header == NULL ? "" : header), err);
    if (body == NULL) {
        return false;
    }
    scope->create_body = request_keep_json(request, body);
    make_mark(scope, request->key->id);
    set_default(body, "template", json_string(INTERPRETER_TEMPLATE));
    set_default(body, "metadata", json_object());
    /* Said outright, so that a sandbox from a snapshot cannot inherit more. */
    set_default(body, "network_policy", json_pack("{s:{s:s}}", "egress", "default_action", "deny"));
    if (field_get(body, "auto_lifecycle") == NULL) {
        set_default(body, "idle_timeout", json_string(DEFAULT_IDLE_TIMEOUT));
    }
    json_object_set_new(json_object_get(body, "metadata"), SCOPE_METADATA_KEY,
                        json_string(scope->mark));
    /* Now, so that a mistake shows when the client connects, and to the person who made it. */
    struct sandbox_spec spec = {0};
    return native_read_spec(request, body, &spec, err);
}

struct scope *scope_read(struct request *request, struct error *err)
{
    struct scope *scope = REQUEST_NEW(request, struct scope);
    const char *profiles = request_header(request, PROFILES_HEADER);
    scope->profiles = profiles == NULL ? "" : profiles;
    const char *ports = request_query(request, "ports");
    scope->public_ports = text_equal(ports, "public");
    if (ports != NULL && !scope->public_ports && !text_equal(ports, "private")) {
        error_invalid(err, "ports", "ports must be private or public");
        return NULL;
    }
    if (!read_create_body(request, scope, err)) {
        error_wrap(err, "the header " SETTINGS_HEADER);
        return NULL;
    }
    return scope;
}

bool scope_has_sandbox(const struct scope *scope, const struct sandbox_record *sandbox)
{
    json_auto_t *metadata = json_pack("{s:s}", SCOPE_METADATA_KEY, scope->mark);
    return sandbox_matches(sandbox, &(struct sandbox_filter){.metadata = metadata});
}

char *scope_name_snapshot(const struct scope *scope)
{
    struct id unique = id_new("-");
    return text_format("mcp-%s%s", scope->mark, unique.text);
}

bool scope_has_snapshot(const struct scope *scope, const char *name)
{
    const char *rest = text_after(text_after(name, "mcp-"), scope->mark);
    return rest != NULL && id_is_valid(rest, "-");
}
