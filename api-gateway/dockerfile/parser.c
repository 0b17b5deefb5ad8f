#include "parser.h"

#include <jansson.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "words.h"

enum {
    EXPANDED_SIZE_MAX = 4 * MIB,
};

/* Arguments can make a small file stand for a huge recipe. */
static bool count_size(struct parser *parser, size_t size, struct error *err)
{
    parser->expanded_size += size;
    return parser->expanded_size <= EXPANDED_SIZE_MAX ||
           error_set(err, ERR_INVALID, "with its ARGs filled in, the file has over %d bytes",
                     EXPANDED_SIZE_MAX);
}

void *parser_keep(struct parser *parser, void *memory)
{
    buffer_append(&parser->memory, BYTES_OF(&memory, sizeof(memory)));
    return memory;
}

/* One line of valid UTF-8, cut between characters. */
static const char *shortened(struct parser *parser, const char *text, size_t max_size)
{
    AUTO_BUFFER sound = {0};
    utf8_repair(BYTES_OF(text, strnlen(text, 2 * max_size)), &sound);
    if (sound.size > max_size) {
        sound.size = max_size - strlen("...");
        while ((sound.data[sound.size] & 0xc0) == 0x80) {
            sound.size--;
        }
        buffer_append_text(&sound, "...");
    }
    return parser_keep(parser, text_copy(buffer_text(&sound)));
}

void parser_note(struct parser *parser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    if (parser->note_count < BUILD_NOTES_MAX) {
        parser->notes[parser->note_count++] = shortened(parser, text, ERROR_MESSAGE_MAX);
    }
}

bool parser_next_flag(struct parser *parser, struct variable *flag)
{
    parser->rest += strspn(parser->rest, BLANKS);
    if (text_after(parser->rest, "--") == NULL) {
        return false;
    }
    char *value = parser_keep(parser, word_next(&parser->rest, parser->escape));
    flag->name = strsep(&value, "=") + strlen("--");
    flag->value = value == NULL ? "" : value;
    return true;
}

bool parser_refuse_flag(const struct parser *parser, struct variable flag, struct error *err)
{
    return error_set(err, ERR_INVALID, "%s --%.64s%s%.64s is not supported",
                     parser->instruction->keyword, flag.name, text_is_empty(flag.value) ? "" : "=",
                     flag.value);
}

bool parser_json_words(struct parser *parser, struct texts *words)
{
    json_auto_t *array = json_loads(parser->rest, 0, NULL);
    size_t count = json_array_size(array);
    const char **items = parser_keep(parser, NEW_ARRAY(const char *, count + 1));
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (text == NULL) {
            return false;
        }
        items[i] = parser_keep(parser, text_copy(text));
    }
    *words = (struct texts){items, count};
    return json_is_array(array);
}

struct texts parser_words(struct parser *parser)
{
    const char **items = parser_keep(parser, NEW_ARRAY(const char *, strlen(parser->rest) / 2 + 1));
    size_t count = 0;
    for (char *word; (word = word_next(&parser->rest, parser->escape)) != NULL;) {
        items[count++] = parser_keep(parser, word);
    }
    return (struct texts){items, count};
}

const char *parser_pattern(struct parser *parser, const char *word, struct error *err)
{
    return parser_keep(parser, pattern_of_word(word, parser->escape, err));
}

struct variable_list parser_globals(const struct parser *parser)
{
    return (struct variable_list){(const struct variable *)parser->globals.data,
                                  parser->globals.size / sizeof(struct variable)};
}

const char *parser_value(struct parser *parser, const char *word, struct error *err)
{
    const char *pattern = parser_pattern(parser, word, err);
    const char *value =
        pattern == NULL ? NULL
                        : parser_keep(parser, pattern_expand(pattern, parser_globals(parser), err));
    return value != NULL && count_size(parser, strlen(value), err) ? value : NULL;
}

bool parser_add_step(struct parser *parser, struct build_step step, struct error *err)
{
    const struct instruction *instruction = parser->instruction;
    AUTO_FREE char *label =
        text_format("line %zu: %s %.*s", instruction->line, instruction->keyword,
                    2 * STEP_LABEL_MAX, instruction->rest);
    step.label = shortened(parser, label, STEP_LABEL_MAX);
    if (parser->current.steps.size / sizeof(step) == BUILD_STEPS_MAX) {
        return error_set(err, ERR_INVALID, "a stage may have %d steps", BUILD_STEPS_MAX);
    }
    /* The codec knows the limits. */
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(build_step, &step, &encoded);
    AUTO_FREE struct build_step *decoded = MESSAGE_DECODE(build_step, buffer_bytes(&encoded), err);
    buffer_append(&parser->current.steps, BYTES_OF(&step, sizeof(step)));
    return decoded != NULL && count_size(parser, encoded.size, err);
}
