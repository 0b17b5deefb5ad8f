/* The stock images in the cache, and the templates that name them. These block. */
#pragma once

#include "schemas/messages.h"

#define STOCK_PREFIX "stock/"

struct image_file {
    char *path;
    struct template_layer layer; /* as a built template would name it */
};

/* Starts zeroed. */
struct image {
    char *folder;
    char *digest;
    struct image_file root;
    struct image_file system;
    struct template_config *config;
    bool has_config; /* beyond its user */
};

/* Fail with ERR_NO_TEMPLATE if this host lacks it. */
bool image_open(const char *digest, struct image *image, struct error *err);
bool image_open_named(const char *template_name, struct image *image, struct error *err);

/* After a failure too. */
void image_close(struct image *image);

/* Whether the digest is well formed, and names no image here. */
bool image_is_absent(const char *digest);

/* The path of the stock template's root whose SHA-256 has these digits, for free(), or NULL. */
char *image_find_root(const char *digits);

/* The templates that this host has, as a node_info with no other field set. The caller frees it. */
struct node_info *image_list_templates(struct error *err);
