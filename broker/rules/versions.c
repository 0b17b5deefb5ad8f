#include "versions.h"

#include <string.h>

#include "common/core/text.h"

const char *tag_canonical(const char *tag)
{
    return text_is_empty(tag) || text_equal(tag, "default") ? LATEST_TAG : tag;
}

static const struct template_tag *find_tag(const struct template_record *record, const char *tag)
{
    for (size_t i = 0; i < record->tags.count; i++) {
        if (text_equal(record->tags.items[i].name, tag_canonical(tag))) {
            return &record->tags.items[i];
        }
    }
    return NULL;
}

/* E2B's clients know a build's id without its prefix. */
static bool is_of_build(const struct template_version *version, const char *build_id)
{
    return text_equal(version->build_id, build_id) ||
           text_equal(text_after(version->build_id, BUILD_ID_PREFIX), build_id);
}

const struct template_version *versions_find(const struct template_record *record,
                                             const char *reference, struct error *err)
{
    const char *suffix = reference + strcspn(reference, ":@");
    const char *digest = text_after(suffix, "@");
    const char *tag_name = tag_canonical(text_after(suffix, ":"));
    const struct template_tag *tag = find_tag(record, tag_name);
    for (size_t i = 0; i < record->versions.count; i++) {
        const struct template_version *version = &record->versions.items[i];
        if (digest != NULL ? text_after(version->digest, digest) != NULL
                           : is_of_build(version, tag != NULL ? tag->build_id : tag_name)) {
            return version;
        }
    }
    AUTO_BUFFER tags = {0};
    for (size_t i = 0; i < record->tags.count; i++) {
        buffer_printf(&tags, "%s%s", i == 0 ? "" : ", ", record->tags.items[i].name);
    }
    error_set(err, ERR_NO_TEMPLATE, "the template `%s` has no %s `%s`; its tags are: %s",
              record->name, digest != NULL ? "digest" : "tag", digest != NULL ? digest : tag_name,
              tags.size > 0 ? buffer_text(&tags) : "none");
    return NULL;
}

static bool is_tagged(struct template_tag_list tags, const struct template_version *version)
{
    for (size_t i = 0; i < tags.count; i++) {
        if (text_equal(tags.items[i].build_id, version->build_id)) {
            return true;
        }
    }
    return false;
}

static bool has_digest(const struct template_version *versions, size_t count, const char *digest)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(versions[i].digest, digest)) {
            return true;
        }
    }
    return false;
}

/* A rebuild that changed nothing takes the place of its like, and pushes no other version out. */
static struct template_record *copy_trimmed(struct template_record record, uint64_t now_ms)
{
    struct template_version kept[TEMPLATE_VERSIONS_MAX];
    size_t count = 0;
    size_t untagged = 0;
    for (size_t i = 0; i < record.versions.count; i++) {
        const struct template_version *version = &record.versions.items[i];
        if (is_tagged(record.tags, version) ||
            (!has_digest(kept, count, version->digest) && untagged++ < TEMPLATE_UNTAGGED_MAX)) {
            kept[count++] = *version;
        }
    }
    record.versions = (struct template_version_list){kept, count};
    record.updated_at = now_ms;
    return MESSAGE_COPY(template_record, &record);
}

static bool is_among(struct texts tags, const char *name)
{
    for (size_t i = 0; i < tags.count; i++) {
        if (text_equal(tag_canonical(tags.items[i]), name)) {
            return true;
        }
    }
    return false;
}

static struct template_tag_list tags_without(struct template_tag_list all, struct texts unwanted,
                                             struct template_tag space[TEMPLATE_TAGS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (!is_among(unwanted, all.items[i].name)) {
            space[count++] = all.items[i];
        }
    }
    return (struct template_tag_list){space, count};
}

struct template_record *versions_tag(const struct template_record *record,
                                     const struct template_version *version, struct texts tags,
                                     uint64_t now_ms, struct error *err)
{
    struct template_tag space[TEMPLATE_TAGS_MAX];
    struct template_record changed = *record;
    changed.tags = tags_without(record->tags, tags, space);
    for (size_t i = 0; i < tags.count; i++) {
        if (find_tag(&changed, tags.items[i]) != NULL) {
            continue;
        }
        if (changed.tags.count == TEMPLATE_TAGS_MAX) {
            error_set(err, ERR_QUOTA, "a template may have %d tags", TEMPLATE_TAGS_MAX);
            return NULL;
        }
        space[changed.tags.count++] =
            (struct template_tag){tag_canonical(tags.items[i]), version->build_id, now_ms};
    }
    struct template_version versions[TEMPLATE_VERSIONS_MAX + 1] = {*version};
    bool is_new = true;
    for (size_t i = 0; i < record->versions.count; i++) {
        versions[i + 1] = record->versions.items[i];
        is_new &= !text_equal(versions[i + 1].build_id, version->build_id);
    }
    if (is_new) {
        changed.versions = (struct template_version_list){versions, record->versions.count + 1};
        changed.build_count++;
    }
    return copy_trimmed(changed, now_ms);
}

struct template_record *versions_untag(const struct template_record *record, struct texts tags,
                                       uint64_t now_ms, struct error *err)
{
    for (size_t i = 0; i < tags.count; i++) {
        if (find_tag(record, tags.items[i]) == NULL) {
            error_set(err, ERR_NOT_FOUND, "the template `%s` has no tag `%s`", record->name,
                      tags.items[i]);
            return NULL;
        }
    }
    struct template_tag space[TEMPLATE_TAGS_MAX];
    struct template_record changed = *record;
    changed.tags = tags_without(record->tags, tags, space);
    return copy_trimmed(changed, now_ms);
}
