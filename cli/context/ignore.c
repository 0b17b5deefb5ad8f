#include "ignore.h"

#include <fnmatch.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

/* A path or a pattern, split at its slashes. */
struct names {
    char *text;
    char **items;
    size_t count;
};

struct ignore_rule {
    struct names pattern;
    bool spares;
};

static void names_free(struct names *names)
{
    free(names->text);
    free(names->items);
}

static struct names split(const char *path)
{
    struct names names = {text_copy(path), NEW_ARRAY(char *, strlen(path) + 1), 0};
    char *rest = names.text;
    for (char *name; (name = strsep(&rest, "/")) != NULL;) {
        if (text_equal(name, "..") && names.count > 0) {
            names.count--;
        } else if (!text_is_empty(name) && !text_equal(name, ".")) {
            names.items[names.count++] = name;
        }
    }
    return names;
}

/* `**.log` stands for `**` and then `*.log`. */
static char *with_lone_double_stars(const char *pattern)
{
    AUTO_BUFFER out = {0};
    for (const char *at = pattern; *at != '\0'; at++) {
        bool starts_name = at == pattern || at[-1] == '/';
        if (starts_name && text_after(at, "**") != NULL && at[2] != '/' && at[2] != '\0') {
            buffer_append_text(&out, "**/");
        }
        buffer_append(&out, BYTES_OF(at, 1));
    }
    return text_copy(buffer_text(&out));
}

static void add_rule(struct ignore_rules *rules, char *line)
{
    for (char *end = line + strlen(line); end > line && strchr(" \t", end[-1]) != NULL;) {
        *--end = '\0';
    }
    line += strspn(line, " \t");
    bool spares = *line == '!';
    if (*line == '#' || *line == '\0') {
        return;
    }
    AUTO_FREE char *pattern =
        with_lone_double_stars(spares ? line + 1 + strspn(line + 1, " \t") : line);
    rules->items = memory_resize(rules->items, (rules->count + 1) * sizeof(*rules->items));
    rules->items[rules->count++] = (struct ignore_rule){split(pattern), spares};
}

bool ignore_parse(struct bytes file, struct ignore_rules *rules, struct error *err)
{
    AUTO_FREE char *text = text_of_bytes(file);
    if (strlen(text) != file.size) {
        return error_set(err, ERR_INVALID, "it is not UTF-8 text: save it as that");
    }
    char *rest = text + (text_after(text, "\xef\xbb\xbf") != NULL ? 3 : 0);
    for (char *line; (line = strsep(&rest, "\r\n")) != NULL;) {
        add_rule(rules, line);
    }
    return true;
}

enum match {
    MATCH_NONE,
    MATCH_DEEPER, /* the path ran out first */
    MATCH_WHOLE,  /* the path, or a folder above it */
};

/* reached[i] says that the names so far can use up just the first i of the pattern's. */
static enum match match(const struct names *pattern, const struct names *path)
{
    AUTO_FREE bool *reached = NEW_ARRAY(bool, pattern->count + 1);
    reached[0] = pattern->count > 0;
    for (size_t depth = 0; depth < path->count && !reached[pattern->count]; depth++) {
        for (size_t i = 0; i + 1 < pattern->count; i++) {
            reached[i + 1] |= reached[i] && text_equal(pattern->items[i], "**");
        }
        for (size_t i = pattern->count; i > 0; i--) {
            const char *wanted = pattern->items[i - 1];
            reached[i] |= reached[i - 1] && fnmatch(wanted, path->items[depth], 0) == 0;
            reached[i - 1] &= text_equal(wanted, "**");
        }
    }
    if (reached[pattern->count]) {
        return MATCH_WHOLE;
    }
    return memchr(reached, true, pattern->count) != NULL ? MATCH_DEEPER : MATCH_NONE;
}

bool ignore_excludes(const struct ignore_rules *rules, const char *path)
{
    __attribute__((cleanup(names_free))) struct names names = split(path);
    for (size_t i = rules->count; i > 0; i--) {
        if (match(&rules->items[i - 1].pattern, &names) == MATCH_WHOLE) {
            return !rules->items[i - 1].spares;
        }
    }
    return false;
}

bool ignore_may_spare_inside(const struct ignore_rules *rules, const char *folder)
{
    __attribute__((cleanup(names_free))) struct names names = split(folder);
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].spares && match(&rules->items[i].pattern, &names) == MATCH_DEEPER) {
            return true;
        }
    }
    return false;
}

void ignore_free(struct ignore_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        names_free(&rules->items[i].pattern);
    }
    free(rules->items);
    *rules = (struct ignore_rules){0};
}
