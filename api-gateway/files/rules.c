#include "rules.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    OCTAL = 8,
};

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

bool file_parse_mode(const char *text, uint64_t *mode, struct error *err)
{
    *mode = strtoull(text, NULL, OCTAL);
    return (text[0] != '\0' && text[strspn(text, "01234567")] == '\0' && *mode <= ALLPERMS) ||
           error_invalid(err, "mode", "mode must be octal digits up to 7777, such as \"755\"");
}
