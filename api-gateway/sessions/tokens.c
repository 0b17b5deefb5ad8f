#include "tokens.h"

#include <stdio.h>
#include <string.h>

#include "common/core/text.h"
#include "common/host/digest.h"
#include "web/router.h"

static const char list_separators[] = ", \t";

struct token token_new(void)
{
    struct digest secret = digest_random();
    struct token token;
    snprintf(token.text, sizeof(token.text), TOKEN_PREFIX "%s", secret.hex);
    return token;
}

bool token_parse(const char *text, struct token *token, struct error *err)
{
    const char *secret = text_after(text, TOKEN_PREFIX);
    if (secret == NULL || strlen(text) != sizeof(token->text) - 1 ||
        secret[strspn(secret, "0123456789abcdef")] != '\0') {
        return error_set(err, ERR_INVALID,
                         "this is not an attach token: use attach.token from the session's create");
    }
    text_store(token->text, sizeof(token->text), text);
    return true;
}

bool token_check_query(const struct request *request, struct error *err)
{
    static const char *const names[] = {"token", "access_token", "data_plane_token"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (request_query(request, names[i]) != NULL) {
            return error_invalid(err, names[i], "send the token in a header, not in the URL");
        }
    }
    return true;
}

bool token_find(const struct request *request, struct token *token, struct error *err)
{
    const char *bearer = bearer_token(request->http);
    if (!text_is_empty(bearer)) {
        return token_parse(bearer, token, err);
    }
    const char *offers = request_header(request, "sec-websocket-protocol");
    const char *start = offers == NULL ? NULL : strstr(offers, TOKEN_PREFIX);
    if (start == NULL) {
        return true;
    }
    AUTO_FREE char *text = text_of_bytes(BYTES_OF(start, strcspn(start, list_separators)));
    return token_parse(text, token, err);
}

char *token_subprotocol(const struct request *request)
{
    const char *header = request_header(request, "sec-websocket-protocol");
    AUTO_FREE char *offers = text_copy(header == NULL ? "" : header);
    char *rest = offers;
    const char *choice = NULL;
    for (const char *offer = NULL; (offer = strsep(&rest, list_separators)) != NULL;) {
        if (offer[0] != '\0' && (choice == NULL || strstr(choice, TOKEN_PREFIX) != NULL)) {
            choice = offer;
        }
    }
    return choice == NULL ? NULL : text_copy(choice);
}
