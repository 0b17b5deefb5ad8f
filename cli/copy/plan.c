#include "plan.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

struct place place_parse(const char *text)
{
    size_t length = strcspn(text, ":/");
    if (length == 0 || text[length] != ':') {
        return (struct place){.path = text_copy(text)};
    }
    const char *path = text + length + 1;
    return (struct place){
        .sandbox = text_of_bytes(BYTES_OF(text, length)),
        .path = text_copy(text_is_empty(path) ? "." : path),
    };
}

void place_free(struct place *place)
{
    free(place->sandbox);
    free(place->path);
}

static char *last_component(const char *path)
{
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/') {
        end--;
    }
    size_t start = end;
    while (start > 0 && path[start - 1] != '/') {
        start--;
    }
    return text_of_bytes(BYTES_OF(path + start, end - start));
}

static bool names_contents(const char *component)
{
    return text_is_empty(component) || text_equal(component, ".") || text_equal(component, "..");
}

static bool must_be_folder(const char *path)
{
    AUTO_FREE char *component = last_component(path);
    return names_contents(component) || path[strlen(path) - 1] == '/';
}

bool plan_copy(const char *source, enum path_kind source_kind, const char *destination,
               enum path_kind destination_kind, char **name, struct error *err)
{
    *name = NULL;
    if (source_kind == PATH_ABSENT) {
        return error_set(err, ERR_NO_PATH, "%s: no such file or folder", source);
    }
    if (source_kind == PATH_FOLDER && destination_kind == PATH_FILE) {
        return error_set(err, ERR_INVALID, "cannot copy the folder %s onto the file %s", source,
                         destination);
    }
    if (source_kind == PATH_FILE && destination_kind != PATH_FOLDER &&
        must_be_folder(destination)) {
        return error_set(err, ERR_NO_PATH, "there is no folder %s", destination);
    }
    AUTO_FREE char *component = last_component(source);
    if (destination_kind == PATH_FOLDER && !names_contents(component)) {
        *name = TAKE(component);
    }
    return true;
}
