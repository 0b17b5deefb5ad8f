#include "log.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

enum {
    /* Beyond this many, output is left out until the broker has caught up, but for its newest
     * lines, since a failure is explained at the end. */
    WAITING_LINES_MAX = 20000,
    /* Repair makes at most three bytes of one. */
    RAW_LINE_MAX = BUILD_LINE_MAX / 3,
    CONTINUATION_MASK = 0xc0,
    CONTINUATION_BITS = 0x80,
    CHARACTER_SIZE_MAX = 4,
};

struct log_entry {
    TAILQ_ENTRY(log_entry) link;
    struct build_line line; /* owns its text */
};

void build_log_init(struct build_log *log, task_fn on_line, void *context)
{
    *log = (struct build_log){.on_line = on_line, .context = context};
    TAILQ_INIT(&log->entries);
}

static void add_line(struct build_log *log, struct bytes raw, bool is_output)
{
    AUTO_BUFFER text = {0};
    utf8_repair(raw, &text);
    struct log_entry *entry = NEW(struct log_entry);
    entry->line = (struct build_line){
        .written_at = clock_unix_ms(),
        .step = log->step,
        .is_output = is_output,
        .text = text_copy(buffer_text(&text)),
    };
    TAILQ_INSERT_TAIL(&log->entries, entry, link);
    log->count++;
    log->on_line(log->context);
}

static void hold_back(struct build_log *log, struct bytes raw)
{
    struct buffer *slot = &log->newest[log->held_back % BUILD_LOG_NEWEST_MAX];
    slot->size = 0;
    buffer_append(slot, raw);
    log->held_back++;
}

static void release_held_back(struct build_log *log)
{
    uint64_t lost = log->held_back - MIN(log->held_back, BUILD_LOG_NEWEST_MAX);
    if (lost > 0) {
        AUTO_FREE char *note = text_format("(%" PRIu64 " lines are left out)", lost);
        add_line(log, bytes_of_text(note), false);
    }
    for (uint64_t line = lost; line < log->held_back; line++) {
        add_line(log, buffer_bytes(&log->newest[line % BUILD_LOG_NEWEST_MAX]), true);
    }
    log->held_back = 0;
}

static void end_line(struct build_log *log, bool is_output)
{
    if (is_output && log->count >= WAITING_LINES_MAX) {
        hold_back(log, buffer_bytes(&log->unfinished));
    } else {
        release_held_back(log);
        add_line(log, buffer_bytes(&log->unfinished), is_output);
    }
    log->unfinished.size = 0;
}

/* A progress bar's carriage returns end lines too, but make no empty ones. A long line is cut
 * between characters. */
static void add_text(struct build_log *log, struct bytes bytes, bool is_output)
{
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        bool is_break = byte == '\n' || byte == '\r';
        bool continues = (byte & CONTINUATION_MASK) == CONTINUATION_BITS;
        size_t room = RAW_LINE_MAX - (continues ? 0 : CHARACTER_SIZE_MAX);
        if (log->unfinished.size >= (is_break ? 1 : room)) {
            end_line(log, is_output);
        }
        if (!is_break && byte != '\0') {
            buffer_append(&log->unfinished, BYTES_OF(&byte, 1));
        }
    }
}

void build_log_add_output(struct build_log *log, struct bytes bytes)
{
    add_text(log, bytes, true);
}

void build_log_end_output(struct build_log *log)
{
    add_text(log, bytes_of_text("\n"), true);
    release_held_back(log);
}

void build_log_say(struct build_log *log, const char *text)
{
    build_log_end_output(log);
    add_text(log, bytes_of_text(text), false);
    add_text(log, bytes_of_text("\n"), false);
}

size_t build_log_read(const struct build_log *log, struct build_line *lines)
{
    size_t count = 0;
    for (const struct log_entry *entry = TAILQ_FIRST(&log->entries);
         entry != NULL && count < BUILD_LINES_PER_ANSWER_MAX; entry = TAILQ_NEXT(entry, link)) {
        lines[count++] = entry->line;
    }
    return count;
}

void build_log_forget(struct build_log *log, uint64_t next_line)
{
    struct log_entry *entry = NULL;
    TAILQ_FOREACH_SAFE(entry, &log->entries, link, next) {
        if (log->first_number >= next_line) {
            return;
        }
        TAILQ_REMOVE(&log->entries, entry, link);
        free((char *)entry->line.text);
        free(entry);
        log->first_number++;
        log->count--;
    }
}

void build_log_free(struct build_log *log)
{
    build_log_forget(log, UINT64_MAX);
    buffer_free(&log->unfinished);
    for (size_t i = 0; i < BUILD_LOG_NEWEST_MAX; i++) {
        buffer_free(&log->newest[i]);
    }
}
