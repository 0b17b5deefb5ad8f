/* The versions of a built template, and the tags that name them. Pure.
 *
 * A version stays while a tag names it, or while it is among the newest few of the others. */
#pragma once

#include "schemas/messages.h"

/* E2B's `default` is `latest`, and so is no tag at all. */
const char *tag_canonical(const char *tag);

/* What NAME, NAME:TAG, NAME:BUILD or NAME@DIGEST means in the record. Fails with ERR_NO_TEMPLATE.
 */
const struct template_version *versions_find(const struct template_record *record,
                                             const char *reference, struct error *err);

/* These two return a changed copy, for free(). */

/* Points the tags at `version`, which may be new. Fails with ERR_QUOTA. */
struct template_record *versions_tag(const struct template_record *record,
                                     const struct template_version *version, struct texts tags,
                                     uint64_t now_ms, struct error *err);

/* Fails with ERR_NOT_FOUND unless it has them all. */
struct template_record *versions_untag(const struct template_record *record, struct texts tags,
                                       uint64_t now_ms, struct error *err);
