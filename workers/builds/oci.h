/* The JSON documents that describe an image, in OCI's forms and in Docker's. Pure. Text that is
 * returned is borrowed from the document. */
#pragma once

#include <jansson.h>

#include "schemas/messages.h"

enum {
    OCI_DOCUMENT_SIZE_MAX = 4 * MIB,
    OCI_LAYERS_MAX = 512,
};

/* The digits of "sha256:HEX", or NULL if it is anything else. Takes NULL. */
const char *oci_digits(const char *digest);

/* Checks the bytes against `digest`, unless that is NULL, and parses them. */
json_t *oci_parse(struct bytes bytes, const char *digest, struct error *err);

bool oci_is_index(const json_t *document);

/* The digest of an index's entry for Linux on x86-64. */
const char *oci_choose_platform(const json_t *index, struct error *err);

/* Whether it is a container image's, and names a config and layers, each with a digest. */
bool oci_check_manifest(const json_t *manifest, struct error *err);

/* The digest in a descriptor, or NULL. */
const char *oci_digest_of(const json_t *descriptor);

/* The ENV, USER and WORKDIR of an image's config, for free(). */
struct template_config *oci_read_config(const json_t *document, struct error *err);
