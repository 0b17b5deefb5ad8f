#include "rules.h"

#include <string.h>

bool file_check_place(const struct file_place *place, const char *field, struct error *err)
{
    if (place->path != NULL && strlen(place->path) >= GUEST_PATH_MAX) {
        return error_invalid(err, field, "%s must be shorter than %d bytes", field, GUEST_PATH_MAX);
    }
    if (place->user != NULL && strlen(place->user) > LABEL_MAX) {
        return error_invalid(err, "user", "a user's name has at most %d bytes", LABEL_MAX);
    }
    return true;
}

bool file_check_list(struct texts list, size_t max_count, const char *field, struct error *err)
{
    size_t total = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (!file_check_place(&(struct file_place){.path = list.items[i]}, field, err)) {
            return false;
        }
        total += strlen(list.items[i]) + 1;
    }
    return (list.count <= max_count && total <= FILE_GLOBS_TOTAL_MAX) ||
           error_invalid(err, field, "%s can have %zu entries, of %d bytes in all", field,
                         max_count, FILE_GLOBS_TOTAL_MAX);
}
