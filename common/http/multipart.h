/* Reads a multipart/form-data body as it streams, in constant memory, and does no I/O.
 *
 * The caller pulls one event at a time, so to pause is simply not to ask. Each part gives a PART,
 * any number of DATA events and a PART_END, however the bytes are split. */
#pragma once

#include "common/core/buffer.h"

enum multipart_event {
    MULTIPART_NEED_MORE, /* all the input is used up */
    MULTIPART_PART,
    MULTIPART_DATA,
    MULTIPART_PART_END,
    MULTIPART_FAILED,
};

struct multipart_part {
    char *name;
    char *filename;     /* as sent, so it may be a whole path; or NULL */
    char *content_type; /* or NULL */
};

struct multipart;

/* Takes the request's Content-Type, or NULL. Fails with ERR_BAD_MEDIA_TYPE for another type. */
struct multipart *multipart_new(const char *content_type, struct error *err);

/* Takes bytes from the front of `input`. With a DATA event, `data` lasts as long as both they and
 * `form` do. */
enum multipart_event multipart_next(struct multipart *form, struct bytes *input, struct bytes *data,
                                    struct error *err);

/* Borrowed, from a PART event until the call after its PART_END. */
const struct multipart_part *multipart_part(const struct multipart *form);

/* For when the body has ended, and all input has been read: whether the form was whole. */
bool multipart_finish(const struct multipart *form, struct error *err);

/* Takes NULL. */
void multipart_free(struct multipart *form);
