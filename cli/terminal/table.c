#include "table.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "printable.h"

enum {
    CELL_WIDTH_MAX = 64,
    COLUMN_GAP = 3,
};

struct cell {
    struct buffer text;
    size_t width;
};

struct table {
    size_t column_count;
    struct cell *cells;
    size_t cell_count;
};

struct table *table_new(const char *const *headings)
{
    struct table *table = NEW(struct table);
    for (; headings[table->column_count] != NULL; table->column_count++) {
        table_add(table, "%s", headings[table->column_count]);
    }
    return table;
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    struct cell cell = {0};
    cell.width = printable_append(&cell.text, text_is_empty(text) ? "-" : text, CELL_WIDTH_MAX);
    table->cells = memory_resize(table->cells, (table->cell_count + 1) * sizeof(cell));
    table->cells[table->cell_count++] = cell;
}

void table_finish(struct table *table, FILE *out)
{
    AUTO_FREE size_t *widths = NEW_ARRAY(size_t, table->column_count);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        widths[column] = MAX(widths[column], table->cells[i].width);
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        struct cell *cell = &table->cells[i];
        size_t column = i % table->column_count;
        fputs(buffer_text(&cell->text), out);
        if (column + 1 == table->column_count) {
            fputc('\n', out);
        } else {
            fprintf(out, "%*s", (int)(widths[column] - cell->width + COLUMN_GAP), "");
        }
        buffer_free(&cell->text);
    }
    free(table->cells);
    free(table);
}

struct phrase phrase_of_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= KIB && unit + 1 < COUNT_OF(units); unit++) {
        amount /= KIB;
    }
    int decimals = amount == (double)(uint64_t)amount ? 0 : 1;
    struct phrase phrase;
    snprintf(phrase.text, sizeof(phrase.text), "%.*f %s", decimals, amount, units[unit]);
    return phrase;
}

struct phrase phrase_of_age(const char *timestamp, uint64_t now_unix_ms)
{
    static const struct {
        char letter;
        int64_t seconds;
    } units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};
    struct phrase phrase = {""};
    uint64_t then_ms = 0;
    if (!clock_parse(timestamp, &then_ms)) {
        return phrase;
    }
    int64_t age = MAX((int64_t)(now_unix_ms / 1000) - (int64_t)(then_ms / 1000), 0);
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && age < units[unit].seconds) {
        unit++;
    }
    snprintf(phrase.text, sizeof(phrase.text), "%" PRId64 "%c ago", age / units[unit].seconds,
             units[unit].letter);
    return phrase;
}
