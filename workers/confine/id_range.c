#include "id_range.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

bool id_range_parse(const char *text, struct id_range *range)
{
    const char *dash = strchr(text, '-');
    if (dash == NULL) {
        return false;
    }
    AUTO_FREE char *start = text_of_bytes(BYTES_OF(text, dash - text));
    uint64_t first = 0;
    uint64_t last = 0;
    if (!text_to_number(start, ID_RANGE_LAST_MAX, &first) ||
        !text_to_number(dash + 1, ID_RANGE_LAST_MAX, &last) || first < ID_RANGE_FIRST_MIN ||
        last < first) {
        return false;
    }
    *range = (struct id_range){(uint32_t)first, (uint32_t)(last - first + 1)};
    return true;
}

bool id_range_holds(struct id_range range, uint64_t id)
{
    return id >= range.first && id - range.first < range.count;
}

bool id_range_is_mapped(struct id_range range, const char *map)
{
    char *cursor = (char *)map;
    struct id_range line = {0};
    do {
        line.first = (uint32_t)strtoul(cursor, &cursor, 10);
        strtoul(cursor, &cursor, 10);
        line.count = (uint32_t)strtoul(cursor, &cursor, 10);
        if (id_range_holds(line, range.first) &&
            id_range_holds(line, (uint64_t)range.first + range.count - 1)) {
            return true;
        }
    } while (line.count > 0);
    return false;
}
