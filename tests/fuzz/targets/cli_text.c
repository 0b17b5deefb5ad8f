/* What the command line reads from servers, files and people. The first byte picks one of them. */
#include "api/events.h"
#include "context/ignore.h"
#include "fuzz.h"
#include "process/frame.h"
#include "syntax/values.h"
#include "terminal/printable.h"

enum {
    WIDTH = 40,
    IGNORE_SIZE_MAX = 4 * KIB, /* for speed */
};

static void on_event(void *account, struct bytes data, const char *id)
{
    buffer_printf(account, "%s %zu ", id, data.size);
    buffer_append(account, data);
    AUTO_BUFFER output = {0};
    struct error err;
    json_decref(frame_parse(data, &output, &err));
}

static void split_events(void *context, struct cutter *pieces, struct buffer *account)
{
    struct event_parser parser = {.on_event = on_event, .context = account};
    for (struct bytes piece; cutter_next(pieces, &piece);) {
        struct error err;
        bool is_sound = event_parser_feed(&parser, piece, &err);
        assert(is_sound);
    }
    event_parser_reset(&parser);
}

static void read_events(struct bytes input)
{
    check_any_split(input, split_events, NULL);
}

/* A path on a line, and a .dockerignore. A folder that is not entered has nothing to be spared. */
static void read_ignore_file(struct bytes input)
{
    input.size = MIN(input.size, IGNORE_SIZE_MAX);
    AUTO_FREE char *folder = take_line(&input);
    AUTO_IGNORE_RULES rules = {0};
    struct error err;
    if (ignore_parse(input, &rules, &err) && ignore_excludes(&rules, folder) &&
        !ignore_may_spare_inside(&rules, folder)) {
        AUTO_FREE char *inside = text_format("%s/a", folder);
        assert(ignore_excludes(&rules, inside));
    }
}

static void read_values(struct bytes input)
{
    AUTO_FREE char *text = text_of_bytes(input);
    struct error err;
    uint64_t number = 0;
    value_mebibytes(text, &number, &err);
    value_milliseconds(text, &number, &err);
    int signal_number = 0;
    assert(!value_signal(text, &signal_number, &err) || signal_number > 0);
    struct port_mapping ports;
    assert(!value_port_mapping(text, &ports, &err) || ports.remote != 0);
}

static void show(struct bytes input)
{
    AUTO_FREE char *text = text_of_bytes(input);
    AUTO_BUFFER shown = {0};
    size_t width = printable_append(&shown, text, WIDTH);
    assert(width <= WIDTH);
    for (size_t i = 0; i < shown.size; i++) {
        assert(shown.data[i] >= ' ' && shown.data[i] != '\x7f');
    }
}

void fuzz_one(struct bytes input)
{
    static void (*const readers[])(struct bytes input) = {
        read_events,
        read_ignore_file,
        read_values,
        show,
    };
    size_t choice = take_byte(&input) % COUNT_OF(readers);
    readers[choice](input);
}
