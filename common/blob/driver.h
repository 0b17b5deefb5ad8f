/* What each kind of store does. The functions are those of store.h and object.h. */
#pragma once

#include "object.h"

#define FILE_SCHEME "file://"

struct blob_writer {
    struct blob_grant *grant;
    size_t pieces; /* written so far */
    bool is_whole;
    struct buffer note; /* the driver's: a draft's path, or the list of parts */
};

struct blob_driver {
    /* With a credential. */
    bool (*open)(const char *place, struct error *err);
    char *(*url_of)(const char *method, const char *key);
    /* NULL if a plain grant takes any size. */
    void (*grant_parts)(const char *key, uint64_t size, reply_fn done, void *context);
    void (*remove_all)(const char *prefix, done_fn done, void *context);
    void (*remove)(const char *key, done_fn done, void *context);

    /* With a grant. */
    void (*get)(const char *url, uint64_t offset, size_t length, blob_fn done, void *context);
    void (*put)(const char *url, struct bytes bytes, done_fn done, void *context);
    void (*upload)(const struct blob_grant *grant, const char *path, done_fn done, void *context);
    void (*write)(struct blob_writer *writer, struct bytes piece, bool is_last, done_fn done,
                  void *context);
    void (*abandon)(const struct blob_writer *writer);
};

extern const struct blob_driver folder_driver;
extern const struct blob_driver s3_driver;
