/* What a build may start from and be named, on every surface. Pure. */
#pragma once

#include "schemas/messages.h"

/* What FROM means by `reference`, which the source borrows: `scratch`; `template://REFERENCE`;
 * `e2bdev/base`, which is the stock template; or an image in a registry. */
bool source_of_image(const char *reference, struct build_source *source, struct error *err);

/* The registry of an image, for free(). Docker Hub has one name, however it is written. */
char *registry_of_image(const char *reference);
const char *registry_canonical(const char *host);

/* A failure names `field`. */
bool template_name_check(const char *name, const char *field, struct error *err);
bool tags_check(struct texts tags, const char *field, struct error *err);

/* Splits NAME or NAME:TAG in place. The tag is NULL if there is none. */
bool template_name_split(char *name, const char **tag, struct error *err);

/* The HEX of sha256:HEX, borrowed, or NULL. */
const char *upload_hex(const char *digest, const char *field, struct error *err);

/* A file's mode, in octal. */
bool mode_check(const char *mode, struct error *err);
