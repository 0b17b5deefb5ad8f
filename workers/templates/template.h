/* Any template, stock or built, as the files that its VMs run with. */
#pragma once

#include "boots/image.h"
#include "shelf.h"

enum {
    TEMPLATE_FORMAT = 1,
};

/* Starts zeroed. */
struct template_files {
    struct image stock; /* the template itself, or `base`, whose kernel a built one uses */
    char *root;
    char *system;
    struct guest_template *description; /* NULL if the guest needs none */
    struct holds holds;
};

/* Fetches what this host lacks. Runs on a thread of thread.h. */
bool template_open(const char *digest, struct template_files *files, struct error *err);

/* After a failure too. Does not block. */
void template_close(struct template_files *files);

/* A built template's descriptor, checked, for free(). Runs on a thread of thread.h. */
struct template_descriptor *template_describe(const char *digest, struct error *err);

/* The digest of all else in the descriptor, for free(). */
char *template_digest(const struct template_descriptor *descriptor);

/* A build lends its descriptor, which the broker has yet to hear of, to try the template out. */
void template_lend(const struct template_descriptor *descriptor);
void template_take_back(const struct template_descriptor *descriptor);
