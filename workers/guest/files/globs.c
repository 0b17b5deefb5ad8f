/* A pattern is a list of names, and matching keeps the set of positions in it that the path so far
 * can have reached, as a bit mask. So any number of `**` needs no backtracking. */
#include "globs.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    GLOB_DEPTH_MAX = 63, /* with the final position, one bit each */
};

struct pattern {
    const char *names[GLOB_DEPTH_MAX];
    size_t count;
};

static uint64_t bit(size_t position)
{
    return (uint64_t)1 << position;
}

/* Cuts `text` up in place. */
static bool split(char *text, struct pattern *pattern)
{
    pattern->count = 0;
    for (const char *name = NULL; (name = strsep(&text, "/")) != NULL;) {
        if (text_is_empty(name) || text_equal(name, ".")) {
            continue;
        }
        if (pattern->count == GLOB_DEPTH_MAX || text_equal(name, "..")) {
            return false;
        }
        pattern->names[pattern->count++] = name;
    }
    return true;
}

bool globs_check(struct texts globs, struct error *err)
{
    for (size_t i = 0; i < globs.count; i++) {
        AUTO_FREE char *text = text_copy(globs.items[i]);
        struct pattern pattern;
        if (text[0] == '\0' || text[0] == '/' || !split(text, &pattern)) {
            return error_invalid(err, "globs",
                                 "the pattern `%.200s` must be a relative path of at most %d "
                                 "names, without `..`",
                                 globs.items[i], GLOB_DEPTH_MAX);
        }
    }
    return true;
}

/* `**` may stand for no name at all. */
static uint64_t skip_stars(const struct pattern *pattern, uint64_t positions)
{
    for (size_t i = 0; i < pattern->count; i++) {
        if ((positions & bit(i)) != 0 && text_equal(pattern->names[i], "**")) {
            positions |= bit(i + 1);
        }
    }
    return positions;
}

static uint64_t take_name(const struct pattern *pattern, uint64_t positions, const char *name)
{
    uint64_t next = 0;
    for (size_t i = 0; i < pattern->count; i++) {
        if ((positions & bit(i)) == 0) {
            continue;
        }
        if (text_equal(pattern->names[i], "**")) {
            next |= bit(i);
        } else if (fnmatch(pattern->names[i], name, 0) == 0) {
            next |= bit(i + 1);
        }
    }
    return skip_stars(pattern, next);
}

static enum glob_verdict match(const char *glob, const char *path)
{
    AUTO_FREE char *text = text_copy(glob);
    AUTO_FREE char *names = text_copy(path);
    struct pattern pattern;
    split(text, &pattern);

    char *rest = names;
    uint64_t positions = skip_stars(&pattern, bit(0));
    while ((positions & bit(pattern.count)) == 0) {
        if (positions == 0) {
            return GLOB_MISS;
        }
        if (rest == NULL) {
            return GLOB_BELOW;
        }
        positions = take_name(&pattern, positions, strsep(&rest, "/"));
    }
    return GLOB_MATCH;
}

enum glob_verdict globs_match(struct texts globs, const char *path)
{
    enum glob_verdict best = GLOB_MISS;
    for (size_t i = 0; i < globs.count && best != GLOB_MATCH; i++) {
        enum glob_verdict verdict = match(globs.items[i], path);
        best = MAX(best, verdict);
    }
    return best;
}
