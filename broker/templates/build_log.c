#include "build_log.h"

#include <inttypes.h>
#include <string.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/redis/record_log.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

enum {
    /* Past the first only tails are kept, and past the second only that of the last step. */
    OUTPUT_SIZE_MAX = 2 * MIB,
    LOG_SIZE_MAX = 3 * MIB,
    LINE_OVERHEAD = 64,
};

static void append(struct build *build, const struct build_line *line)
{
    AUTO_FREE char *key = text_format(KEY_BUILD_LOG, build->record->id);
    struct record_log_commands commands = record_log_append(key, build_line_type(), line);
    store_write(&commands.add);
    store_write(&commands.prolong);
    build->record->log_size += strlen(line->text) + LINE_OVERHEAD;
}

void build_log_say(struct build *build, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *whole = text_vformat(format, arguments);
    va_end(arguments);
    char text[BUILD_LINE_MAX + 1];
    text_store(text, sizeof(text), whole);
    append(build, &(struct build_line){clock_unix_ms(), build->record->step, .text = text});
}

void build_log_flush(struct build *build)
{
    if (build->dropped_lines > LOG_TAIL_LINES) {
        build_log_say(build, "The log is full: %" PRIu64 " lines are left out here",
                      build->dropped_lines - LOG_TAIL_LINES);
    }
    for (size_t i = 0; i < LOG_TAIL_LINES; i++) {
        AUTO_FREE struct build_line *line =
            TAKE(build->tail[(build->dropped_lines + i) % LOG_TAIL_LINES]);
        if (line != NULL) {
            append(build, line);
        }
    }
    build->dropped_lines = 0;
}

void build_log_add(struct build *build, const struct build_line *line)
{
    if (build->record->log_size < (line->is_output ? OUTPUT_SIZE_MAX : LOG_SIZE_MAX)) {
        build_log_flush(build);
        append(build, line);
        return;
    }
    struct build_line **slot = &build->tail[build->dropped_lines++ % LOG_TAIL_LINES];
    free(*slot);
    *slot = MESSAGE_COPY(build_line, line);
}
