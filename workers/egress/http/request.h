/* One request of a guest's, from its head to its line in the log. */
#pragma once

#include "admission.h"
#include "reply.h"

struct request {
    TAILQ_ENTRY(request) link; /* in its session */

    /* The rest is request.c's own. */
    struct session *session;
    struct http_exchange *exchange;
    const struct http_request *asked;
    char *target;
    struct verdict verdict;
    uint64_t began_at;
    bool is_counted; /* as one of the sandbox's connections */
    struct origin_wait wait;
    struct http_call *call; /* or NULL */
    unsigned attempts;
    struct timer *continue_timer; /* while the body waits for the origin to ask for it */
    uint64_t body_size;
    struct buffer body; /* all of it so far, if it is short and may have to be sent again */
    bool body_ended;
    struct reply reply;
};

/* These two take the exchange. */
void request_begin(struct session *session, struct http_exchange *exchange);
void request_refuse_malformed(struct session *session, struct http_exchange *exchange, int status,
                              const struct error *err);

/* Ends and frees it if the policy no longer allows it. */
void request_judge_again(struct request *request);

/* Breaks it off, logs it and frees it. */
void request_cut(struct request *request, const char *reason);
