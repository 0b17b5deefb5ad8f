#include "dockerfile.h"

#include <string.h>
#include <strings.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/spelling.h"
#include "parser.h"
#include "templates/sources.h"
#include "words.h"

#define PLATFORM "linux/amd64"
#define NO_BREAK_SPACE "\xc2\xa0"

/* ---- Stages ---- */

static const struct stage_draft *find_named(const struct parser *parser, const char *name)
{
    for (size_t i = 0; i < parser->stage_count; i++) {
        if (parser->stages[i].name != NULL && strcasecmp(parser->stages[i].name, name) == 0) {
            return &parser->stages[i];
        }
    }
    return NULL;
}

/* One place is always left for the current stage. */
static bool check_room(const struct parser *parser, size_t wanted, struct error *err)
{
    return parser->stage_count + wanted <= BUILD_STAGES_MAX ||
           error_set(err, ERR_INVALID, "a build may have %d stages", BUILD_STAGES_MAX);
}

bool parser_find_stage(struct parser *parser, const char *reference, uint64_t *index,
                       struct error *err)
{
    const struct stage_draft *named = find_named(parser, reference);
    for (*index = 0; *index < parser->stage_count; ++*index) {
        const struct stage_draft *stage = &parser->stages[*index];
        bool is_that_image =
            stage->number == NULL && text_equal(stage->source.reference, reference);
        if (stage == named ||
            (named == NULL &&
             (is_that_image || (stage->number != NULL && text_equal(stage->number, reference))))) {
            return true;
        }
    }
    const char *own_name = parser->current.name;
    if (reference[strspn(reference, "0123456789")] == '\0' ||
        (own_name != NULL && strcasecmp(own_name, reference) == 0)) {
        return error_set(err, ERR_INVALID, "--from=%.64s is no earlier stage", reference);
    }
    return check_room(parser, 2, err) &&
           source_of_image(reference, &parser->stages[parser->stage_count++].source, err);
}

static void end_stage(struct parser *parser)
{
    if (parser->from_count > 0) {
        parser->stages[parser->stage_count++] = parser->current;
        parser->current = (struct stage_draft){0};
    }
}

static bool read_platform(struct parser *parser, struct error *err)
{
    for (struct variable flag; parser_next_flag(parser, &flag);) {
        if (!text_equal(flag.name, "platform")) {
            return parser_refuse_flag(parser, flag, err);
        }
        const char *platform = parser_value(parser, flag.value, err);
        if (platform == NULL) {
            return false;
        }
        static const char *const ours[] = {PLATFORM, "linux/x86_64", "amd64", "linux", "", NULL};
        if (!text_is_one_of(platform, ours)) {
            return error_set(err, ERR_INVALID, "sandboxes are " PLATFORM ", not %.64s", platform);
        }
    }
    return true;
}

static bool read_from(struct parser *parser, struct error *err)
{
    end_stage(parser);
    struct stage_draft *stage = &parser->current;
    stage->number = parser_keep(parser, text_format("%zu", parser->from_count++));
    if (!check_room(parser, 1, err) || !read_platform(parser, err)) {
        return false;
    }
    struct texts words = parser_words(parser);
    bool is_named = words.count == 3 && strcasecmp(words.items[1], "as") == 0;
    if (words.count != 1 && !is_named) {
        return error_set(err, ERR_INVALID, "FROM takes IMAGE, or IMAGE AS NAME");
    }
    stage->name = is_named ? words.items[2] : NULL;
    if (is_named && find_named(parser, stage->name) != NULL) {
        return error_set(err, ERR_INVALID, "two stages are named %.64s", stage->name);
    }
    const char *image = parser_value(parser, words.items[0], err);
    const struct stage_draft *earlier = image == NULL ? NULL : find_named(parser, image);
    if (earlier != NULL) {
        stage->source =
            (struct build_source){SOURCE_STAGE, .stage = (uint64_t)(earlier - parser->stages)};
        return true;
    }
    if (image != NULL && *image == '\0') {
        return error_set(err, ERR_INVALID, "%.64s is empty: give its ARG a value", words.items[0]);
    }
    return image != NULL && source_of_image(image, &stage->source, err);
}

/* ---- Instructions ---- */

static bool pass_over(struct parser *parser, struct error *err)
{
    parser_note(parser, "line %zu: %s has no effect in a sandbox", parser->instruction->line,
                parser->instruction->keyword);
    return true;
}

/* An image's command is mostly a shell or a one-off program, and a sandbox outlives those. */
static bool pass_over_command(struct parser *parser, struct error *err)
{
    parser_note(parser,
                "line %zu: %s has no effect: for a process that every sandbox begins with, give "
                "the build a start command",
                parser->instruction->line, parser->instruction->keyword);
    return true;
}

static bool refuse(struct parser *parser, struct error *err)
{
    return error_set(err, ERR_INVALID, "%s is not supported", parser->instruction->keyword);
}

static const struct {
    const char *keyword;
    bool (*read)(struct parser *parser, struct error *err);
} readers[] = {
    {"FROM", read_from},
    {"ARG", read_arg},
    {"RUN", read_run},
    {"COPY", read_copy},
    {"ADD", read_copy},
    {"ENV", read_env},
    {"USER", read_user_or_workdir},
    {"WORKDIR", read_user_or_workdir},
    {"SHELL", read_shell},
    {"CMD", pass_over_command},
    {"ENTRYPOINT", pass_over_command},
    {"EXPOSE", pass_over},
    {"HEALTHCHECK", pass_over},
    {"LABEL", pass_over},
    {"MAINTAINER", pass_over},
    {"STOPSIGNAL", pass_over},
    {"VOLUME", pass_over},
    {"ONBUILD", refuse},
};

static bool read_instruction(struct parser *parser, struct error *err)
{
    const char *keyword = parser->instruction->keyword;
    struct spelling spelling = {.typed = keyword};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (!text_equal(keyword, readers[i].keyword)) {
            spelling_offer(&spelling, readers[i].keyword);
        } else if (parser->from_count == 0 && readers[i].read != read_from &&
                   readers[i].read != read_arg) {
            return error_set(err, ERR_INVALID, "%s comes before the first FROM", keyword);
        } else if (text_is_empty(parser->rest)) {
            return error_set(err, ERR_INVALID, "%s has nothing after it", keyword);
        } else {
            return readers[i].read(parser, err);
        }
    }
    if (strstr(keyword, NO_BREAK_SPACE) != NULL) { /* as text from a web page may have */
        return error_set(err, ERR_INVALID, "it has a no-break space, U+00A0: use a plain one");
    }
    return error_set(err, ERR_INVALID, "`%.64s` is no instruction%s%s", keyword,
                     spelling.nearest != NULL ? "; the nearest is " : "",
                     spelling.nearest != NULL ? spelling.nearest : "");
}

static bool is_at_target(const struct parser *parser)
{
    const char *target = parser->options->target;
    return !text_is_empty(target) && parser->current.name != NULL &&
           strcasecmp(parser->current.name, target) == 0;
}

static bool read_all(struct parser *parser, struct dockerfile_lines *lines, struct error *err)
{
    for (;;) {
        __attribute__((cleanup(instruction_free))) struct instruction instruction = {0};
        bool is_read = lines_next(lines, &instruction, err);
        if (is_read && (instruction.keyword == NULL ||
                        (text_equal(instruction.keyword, "FROM") && is_at_target(parser)))) {
            return true;
        }
        parser->instruction = &instruction;
        parser->rest = instruction.rest;
        is_read = is_read && read_instruction(parser, err);
        parser->instruction = NULL;
        if (!is_read) {
            return error_wrap(err, "line %zu", instruction.line);
        }
    }
}

/* ---- The whole ---- */

static struct build_request *finish(struct parser *parser, struct error *err)
{
    const struct dockerfile_options *options = parser->options;
    if (parser->from_count == 0) {
        error_set(err, ERR_INVALID, "it has no FROM");
        return NULL;
    }
    if (!text_is_empty(options->target) && !is_at_target(parser)) {
        error_set(err, ERR_INVALID, "it has no stage `%.64s`", options->target);
        return NULL;
    }
    end_stage(parser);
    for (size_t i = 0; i < options->arguments.count; i++) {
        const char *name = options->arguments.items[i].name;
        if (map_get(&parser->declared, name) == NULL) {
            parser_note(parser, "No ARG takes the build argument %s", name);
        }
    }
    struct build_stage stages[BUILD_STAGES_MAX];
    for (size_t i = 0; i < parser->stage_count; i++) {
        const struct buffer *steps = &parser->stages[i].steps;
        stages[i] = (struct build_stage){
            parser->stages[i].source,
            {(const struct build_step *)steps->data, steps->size / sizeof(struct build_step)},
        };
    }
    struct build_request request = {
        .recipe.stages = {stages, parser->stage_count},
        .notes = {parser->notes, parser->note_count},
    };
    return MESSAGE_COPY(build_request, &request);
}

static void parser_free(struct parser *parser)
{
    for (size_t i = 0; i < parser->memory.size / sizeof(void *); i++) {
        free(((void **)parser->memory.data)[i]);
    }
    for (size_t i = 0; i < parser->stage_count; i++) {
        buffer_free(&parser->stages[i].steps);
    }
    buffer_free(&parser->current.steps);
    buffer_free(&parser->globals);
    buffer_free(&parser->memory);
    map_clear(&parser->declared);
}

struct build_request *dockerfile_parse(struct bytes file, const struct dockerfile_options *options,
                                       struct error *err)
{
    static const struct variable predefined[] = {
        {"TARGETPLATFORM", PLATFORM}, {"TARGETOS", "linux"}, {"TARGETARCH", "amd64"},
        {"BUILDPLATFORM", PLATFORM},  {"BUILDOS", "linux"},  {"BUILDARCH", "amd64"},
    };
    __attribute__((cleanup(lines_close))) struct dockerfile_lines lines = {0};
    __attribute__((cleanup(parser_free))) struct parser parser = {.options = options};
    buffer_append(&parser.globals, BYTES_OF(predefined, sizeof(predefined)));
    bool is_open = lines_open(&lines, file, err);
    parser.escape = lines.escape;
    struct build_request *request =
        is_open && read_all(&parser, &lines, err) ? finish(&parser, err) : NULL;
    if (request == NULL) {
        err->code = ERR_INVALID;
        error_wrap(err, "the Dockerfile");
        error_detail(err, "dockerfile");
    }
    return request;
}
