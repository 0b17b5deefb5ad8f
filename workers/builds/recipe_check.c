#include <string.h>

#include "common/core/text.h"
#include "recipe.h"

static bool has_enough_words(const struct build_step *step)
{
    size_t count = step->words.count;
    switch (step->kind) {
    case STEP_RUN:
        return step->exec ? count > 0 : count == 1;
    case STEP_COPY:
    case STEP_ADD:
        return step->is_inline ? count == 2 : count >= 2;
    case STEP_ENV:
    case STEP_ARG:
        return count > 0 && count % 2 == 0;
    case STEP_WORKDIR:
    case STEP_USER:
        return count == 1;
    case STEP_SHELL:
        return count > 0;
    default:
        return false;
    }
}

bool recipe_copies_from_stage(const struct build_step *step)
{
    return (step->kind == STEP_COPY || step->kind == STEP_ADD) && !step->is_inline &&
           text_is_empty(step->upload);
}

static bool check_step(const struct build_step *step, size_t stage, struct error *err)
{
    if (!has_enough_words(step)) {
        return error_invalid(err, "steps", "it is of no known kind, or has the wrong arguments");
    }
    if (strspn(step->mode, "01234567") != strlen(step->mode)) {
        return error_invalid(err, "steps", "a mode must be in octal");
    }
    if (!text_is_empty(step->upload) && !digest_is_valid(step->upload)) {
        return error_invalid(err, "steps", "an upload is named by 64 hexadecimal digits");
    }
    return !recipe_copies_from_stage(step) || step->stage < stage ||
           error_invalid(err, "steps", "it needs an upload, or an earlier stage, to copy from");
}

static bool check_source(const struct build_source *source, size_t stage, struct error *err)
{
    bool is_sound = source->kind == SOURCE_IMAGE || source->kind == SOURCE_TEMPLATE ||
                    source->kind == SOURCE_SCRATCH ||
                    (source->kind == SOURCE_ARCHIVE && digest_is_valid(source->reference)) ||
                    (source->kind == SOURCE_STAGE && source->stage < stage);
    return is_sound || error_invalid(err, "source", "stage %zu has no usable source", stage);
}

bool recipe_check(const struct build_recipe *recipe, struct error *err)
{
    if (recipe->vcpus > VCPUS_MAX || recipe->memory_mib > MEMORY_MIB_MAX ||
        (recipe->memory_mib != 0 && recipe->memory_mib < MEMORY_MIB_MIN) ||
        recipe->disk_mib > DISK_MIB_MAX) {
        return error_invalid(err, "resources", "no sandbox can have the size of this build");
    }
    for (size_t i = 0; i < recipe->stages.count; i++) {
        const struct build_stage *stage = &recipe->stages.items[i];
        if (!check_source(&stage->source, i, err)) {
            return false;
        }
        for (size_t j = 0; j < stage->steps.count; j++) {
            if (!check_step(&stage->steps.items[j], i, err)) {
                return error_wrap(err, "%s", stage->steps.items[j].label);
            }
        }
    }
    return recipe->stages.count > 0 || error_invalid(err, "source", "a recipe needs a stage");
}
