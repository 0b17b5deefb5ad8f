#include "secret_flag.h"

#include <string.h>

#include "api/call.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"

/* For programs that will not start without a key. */
static const char stand_in_value[] = "set-outside-the-sandbox";

struct wish {
    const char *name;
    const char *host;
    const char *header;
    const char *prefix;
    const char *variable;
};

/* Cuts `text` up, and borrows from it. No message quotes it: it may be a value typed by mistake. */
static bool parse(char *text, struct wish *wish, struct error *err)
{
    char *first = strsep(&text, ",");
    wish->name = strsep(&first, "@");
    wish->host = first;
    if (text_is_empty(wish->name) || strchr(wish->name, '=') != NULL) {
        return error_set(err, ERR_INVALID,
                         "it takes the name of a secret, as NAME or NAME@HOST. Store the value "
                         "with `warren secret set`");
    }
    for (char *option; (option = strsep(&text, ",")) != NULL;) {
        const char *key = strsep(&option, "=");
        if (option != NULL && text_equal(key, "header")) {
            wish->header = option;
        } else if (option != NULL && text_equal(key, "prefix")) {
            wish->prefix = option;
        } else if (option != NULL && text_equal(key, "env")) {
            wish->variable = option;
        } else {
            return error_set(err, ERR_INVALID,
                             "a comma is followed by header=NAME, prefix=TEXT or env=VARIABLE");
        }
    }
    if (wish->header == NULL) {
        wish->header = "authorization";
        wish->prefix = wish->prefix != NULL ? wish->prefix : "Bearer ";
    }
    return true;
}

static json_t *hosts_of(const struct wish *wish, struct error *err)
{
    if (wish->host != NULL) {
        return json_pack("[s]", wish->host);
    }
    AUTO_FREE char *name = url_encode(wish->name);
    AUTO_FREE char *path = text_format("/v1/secrets/%s", name);
    json_auto_t *secret = call_wait(&(struct call_options){.method = "GET", .path = path}, err);
    json_t *hosts = json_object_get(secret, "hosts");
    if (secret != NULL && json_array_size(hosts) == 0) {
        error_set(err, ERR_INVALID, "`%s` is bound to no host, so name one: %s@HOST", wish->name,
                  wish->name);
        return NULL;
    }
    return json_incref(hosts);
}

bool secret_flag_read(const char *value, const struct secret_uses *uses, struct error *err)
{
    json_auto_t *as_json = json_string(value);
    AUTO_FREE char *text = text_copy(value);
    struct wish wish = {0};
    if (as_json == NULL) {
        return error_set(err, ERR_INVALID, "this is not UTF-8");
    }
    json_auto_t *hosts = parse(text, &wish, err) ? hosts_of(&wish, err) : NULL;
    if (hosts == NULL) {
        return false;
    }
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        json_t *host = json_array_get(hosts, i);
        json_array_append(uses->allowed, host);
        json_array_append_new(uses->rules,
                              json_pack("{s:O, s:[{s:s, s:s, s:s*}]}", "destination", host,
                                        "credential_header_bindings", "header_name", wish.header,
                                        "secret", wish.name, "prefix", wish.prefix));
    }
    return wish.variable == NULL ||
           json_object_set_new(uses->env, wish.variable, json_string(stand_in_value)) == 0 ||
           error_set(err, ERR_INVALID, "env= can be given only when a sandbox is made");
}
