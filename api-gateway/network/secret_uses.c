#include "secret_uses.h"

#include <ctype.h>
#include <string.h>

#include "common/core/text.h"
#include "common/policy/policy.h"
#include "rule.h"
#include "web/fields.h"

enum {
    SOCKS_TEXT_MAX = 255,
};

const char *secret_name_read(struct request *request, const char *text, struct error *err)
{
    char *name = request_keep(request, text_copy(text));
    size_t length = strlen(name);
    for (size_t i = 0; i < length; i++) {
        name[i] = (char)tolower((unsigned char)name[i]);
    }
    /* The text is not quoted, since it may be a value in the wrong field. */
    if (length == 0 || length > ID_MAX ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") != length ||
        !isalnum((unsigned char)name[0]) || text_after(name, SECRET_ID_PREFIX) != NULL) {
        error_invalid(err, "name",
                      "a secret's name has 1 to %d letters, digits, dots, hyphens and underscores, "
                      "and begins with a letter or a digit, but not with " SECRET_ID_PREFIX,
                      ID_MAX);
        return NULL;
    }
    return name;
}

static bool refuse_count(struct error *err)
{
    return error_set(err, ERR_INVALID,
                     "a policy may take %d stored secrets, and hold as many values",
                     POLICY_SECRETS_MAX);
}

bool secret_use_stored(struct request *request, struct sandbox_network *network, const char *name,
                       struct error *err)
{
    struct texts *names = &network->secret_names;
    if (names->items == NULL) {
        names->items = request_keep(request, NEW_ARRAY(const char *, POLICY_SECRETS_MAX + 1));
    }
    if (text_is_one_of(name, names->items)) {
        return true;
    }
    if (names->count == POLICY_SECRETS_MAX) {
        return refuse_count(err);
    }
    ((const char **)names->items)[names->count++] = name;
    return true;
}

bool secret_use_inline(struct request *request, struct sandbox_network *network,
                       struct inline_secret secret, struct error *err)
{
    struct inline_secret_list *secrets = &network->inline_secrets;
    request->holds_secrets = true;
    if (secrets->items == NULL) {
        secrets->items = request_keep(request, NEW_ARRAY(struct inline_secret, POLICY_SECRETS_MAX));
    }
    if (secrets->count == POLICY_SECRETS_MAX) {
        return refuse_count(err);
    }
    ((struct inline_secret *)secrets->items)[secrets->count++] = secret;
    return true;
}

static bool read_proxy_address(struct request *request, const json_t *object,
                               struct egress_proxy *proxy, struct error *err)
{
    struct egress_rule rule = {0};
    const char *address = "";
    if (!field_text(object, "address", &address, err)) {
        return false;
    }
    /* The rule's own error would quote the address, and people put passwords in URLs. */
    bool is_read = strchr(address, '@') == NULL &&
                   rule_read(request, field_get(object, "address"), &rule, err);
    enum host_kind kind = is_read ? policy_host_kind(rule.host) : HOST_INVALID;
    if ((kind != HOST_NAME && kind != HOST_NETWORK) || strpbrk(address, "/ ") != NULL ||
        rule.ports.count != 1 || rule.ports.items[0].first != rule.ports.items[0].last) {
        return error_set(err, ERR_INVALID, "address must be a SOCKS5 proxy's HOST:PORT");
    }
    proxy->host = rule.host;
    proxy->port = rule.ports.items[0].first;
    return true;
}

bool secret_use_proxy(struct request *request, struct sandbox_network *network, const json_t *proxy,
                      json_t *document, struct error *err)
{
    struct egress_proxy *result = &network->policy.proxy;
    const char *password = "";
    result->username = "";
    if (!read_proxy_address(request, proxy, result, err) ||
        !field_text(proxy, "username", &result->username, err) ||
        !field_text(proxy, "password", &password, err)) {
        return false;
    }
    if (strlen(result->username) > SOCKS_TEXT_MAX || strlen(password) > SOCKS_TEXT_MAX) {
        return error_set(err, ERR_INVALID, "username and password have at most %d bytes",
                         SOCKS_TEXT_MAX);
    }
    json_object_del(document, "password");
    if (text_is_empty(password)) {
        return true;
    }
    if (text_is_empty(result->username)) {
        return error_set(err, ERR_INVALID, "a password needs a username");
    }
    struct inline_secret secret = {PROXY_PASSWORD_NAME, password, .host = result->host};
    return secret_use_inline(request, network, secret, err);
}
