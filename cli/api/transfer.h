/* One HTTP request to the server, by libcurl on the loop. Both bodies can stream. */
#pragma once

#include "common/core/buffer.h"

/* All of it is copied. */
struct request {
    const char *method;
    const char *path;           /* encoded, with its query */
    const char *token;          /* NULL: the API key */
    const char *const *headers; /* whole lines, ending in NULL; or NULL */
    const char *json;           /* the body, or NULL */
    bool uploads;               /* the body comes from transfer_write */
    uint64_t upload_size;       /* 0: not known, so it is sent in chunks */
    long timeout_ms;            /* for all of it; 0: none */
};

struct transfer_handler {
    /* Part of a successful response. It may pause the transfer, but not free it. */
    void (*on_data)(void *context, struct bytes bytes);
    /* The upload has room again. The same limits apply. May be NULL if there is no upload. */
    void (*on_drain)(void *context);
    /* A response that is not a success is a failure, with the server's own explanation. */
    void (*on_end)(void *context, const struct error *err);
};

struct transfer;

struct transfer *transfer_start(const struct request *request,
                                const struct transfer_handler *handler, void *context);

/* Always takes the bytes. When it returns false, wait for on_drain. */
bool transfer_write(struct transfer *transfer, struct bytes bytes);
void transfer_end_upload(struct transfer *transfer);

void transfer_pause(struct transfer *transfer);
/* May call on_data before it returns. */
void transfer_resume(struct transfer *transfer);

/* Whether any of the request got out. */
bool transfer_was_sent(const struct transfer *transfer);

/* The body of a response that was not a success, borrowed. */
struct bytes transfer_refusal(const struct transfer *transfer);

/* How long the response asked us to wait before a repeat, or 0. */
uint64_t transfer_retry_after_ms(const struct transfer *transfer);

/* Breaks it off if it has not ended. No callback runs afterwards. Takes NULL. */
void transfer_free(struct transfer *transfer);
