/* Attach tokens, which open one session each. Redis holds only their hashes. */
#pragma once

#include "web/request.h"

#define TOKEN_PREFIX "dpt_"

struct token {
    char text[sizeof(TOKEN_PREFIX) + 64]; /* "" for none */
};

struct token token_new(void);

/* Fails with ERR_INVALID for text of the wrong shape. */
bool token_parse(const char *text, struct token *token, struct error *err);

/* Fails if the query holds a token, since URLs end up in logs. */
bool token_check_query(const struct request *request, struct error *err);

/* From Authorization or Sec-WebSocket-Protocol. Finding none is no failure. */
bool token_find(const struct request *request, struct token *token, struct error *err);

/* The subprotocol to confirm: the first offered that is not a token, else the token, else NULL.
 * For free(). */
char *token_subprotocol(const struct request *request);
