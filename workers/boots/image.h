/* The images in the cache, and the templates that name them. These block. */
#pragma once

#include "schemas/messages.h"

struct image {
    char *folder;
    char *default_user;
};

/* Fails with ERR_NO_TEMPLATE if this host lacks it. */
bool image_open(const char *digest, struct image *image, struct error *err);
void image_close(struct image *image);

/* The templates that this host has, as a node_info with no other field set. The caller frees it. */
struct node_info *image_list_templates(struct error *err);
