/* A Dockerfile. One that is accepted must reach a worker as a recipe whose stages refer only to
 * earlier ones. The first byte's bits choose the options. */
#include "dockerfile/dockerfile.h"
#include "fuzz.h"

enum {
    HAS_CONTEXT = 1,
    HAS_ARGUMENTS = 2,
    HAS_TARGET = 4,
};

static void check_stage(const struct build_stage *stage, size_t position)
{
    assert(stage->source.kind != SOURCE_STAGE || stage->source.stage < position);
    for (size_t i = 0; i < stage->steps.count; i++) {
        const struct build_step *step = &stage->steps.items[i];
        assert(step->words.count > 0);
        if (step->kind == STEP_COPY || step->kind == STEP_ADD) {
            assert(step->words.count >= 2);
            assert(step->is_inline || !text_is_empty(step->upload) || step->stage < position);
            assert(step->mode[strspn(step->mode, "01234567")] == '\0');
        } else if (step->kind == STEP_ENV || step->kind == STEP_ARG) {
            assert(step->words.count % 2 == 0);
        }
    }
}

void fuzz_one(struct bytes input)
{
    static const struct variable arguments[] = {{"A", "a $B \\ \"c\""}, {"B", ""}, {"C", "debian"}};
    uint8_t flags = take_byte(&input);
    struct dockerfile_options options = {
        .arguments = {arguments, (flags & HAS_ARGUMENTS) != 0 ? COUNT_OF(arguments) : 0},
        .context = (flags & HAS_CONTEXT) != 0 ? "context" : NULL,
        .target = (flags & HAS_TARGET) != 0 ? "one" : NULL,
    };
    struct error err;
    AUTO_FREE struct build_request *request = dockerfile_parse(input, &options, &err);
    if (request == NULL) {
        assert(err.code == ERR_INVALID && text_after(err.message, "the Dockerfile: ") != NULL);
        return;
    }
    check_decodes(build_request_type(), request);
    assert(request->recipe.stages.count > 0);
    for (size_t i = 0; i < request->recipe.stages.count; i++) {
        check_stage(&request->recipe.stages.items[i], i);
    }
}
