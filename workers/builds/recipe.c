#include "recipe.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "images.h"
#include "step_cache.h"
#include "steps.h"
#include "templates/template.h"

/* ---- Sources ---- */

static bool begin_with_stock(struct build *build, struct stage *stage, const char *digest,
                             struct error *err)
{
    __attribute__((cleanup(image_close))) struct image image = {0};
    if (!image_open(digest, &image, err)) {
        return false;
    }
    stage_take_config(stage, build_keep(build, TAKE(image.config)));
    /* A Dockerfile takes it for granted that it begins as root. */
    stage->works_as_root = !build->order->recipe.e2b_habits;
    return stage_add_layer(stage,
                           build_keep(build, MESSAGE_COPY(template_layer, &image.root.layer)), err);
}

static bool begin_with_template(struct build *build, struct stage *stage, const char *digest,
                                struct error *err)
{
    if (!image_is_absent(digest)) {
        return begin_with_stock(build, stage, digest, err);
    }
    const struct template_descriptor *parent = build_keep(build, template_describe(digest, err));
    if (parent == NULL) {
        return false;
    }
    stage_take_config(stage, &parent->config);
    for (size_t i = 0; i < parent->layers.count; i++) {
        stage->layers[stage->layer_count++] = parent->layers.items[i];
    }
    return true;
}

static bool begin_stage(struct build *build, struct stage *stage, const struct stage *stages,
                        const struct build_source *source, struct error *err)
{
    const struct build_recipe *recipe = &build->order->recipe;
    AUTO_FREE char *label =
        source->kind == SOURCE_STAGE
            ? text_format("FROM stage %" PRIu64, source->stage)
            : text_format("FROM %s %s", source_kind_name(source->kind), source->reference);
    stage->skips_cache = recipe->skip_cache;
    if (!build_begin_step(build, 0, source->kind == SOURCE_SCRATCH ? "FROM scratch" : label, 0,
                          err)) {
        return false;
    }
    switch (source->kind) {
    case SOURCE_TEMPLATE:
        return begin_with_template(build, stage, source->reference, err);
    case SOURCE_STAGE:
        *stage = stages[source->stage];
        stage->arguments.count = 0;
        return true;
    case SOURCE_SCRATCH:
        return true;
    default:
        return images_begin_stage(build, stage, source, err) &&
               (!recipe->e2b_habits || step_add_usual_user(build, stage, err));
    }
}

/* ---- Stages ---- */

/* Marks the last stage, and each one that it needs. */
static void choose_stages(const struct build_stage_list *all, bool *is_needed)
{
    is_needed[all->count - 1] = true;
    for (size_t i = all->count; i-- > 0;) {
        const struct build_stage *stage = &all->items[i];
        if (!is_needed[i]) {
            continue;
        }
        if (stage->source.kind == SOURCE_STAGE) {
            is_needed[stage->source.stage] = true;
        }
        for (size_t j = 0; j < stage->steps.count; j++) {
            if (recipe_copies_from_stage(&stage->steps.items[j])) {
                is_needed[stage->steps.items[j].stage] = true;
            }
        }
    }
}

static bool follow_stage(struct build *build, struct stage *stages, size_t position,
                         uint64_t first_number, struct error *err)
{
    const struct build_stage *given = &build->order->recipe.stages.items[position];
    bool is_sound = begin_stage(build, &stages[position], stages, &given->source, err);
    for (size_t i = 0; is_sound && i < given->steps.count; i++) {
        const struct build_step *step = &given->steps.items[i];
        AUTO_FREE char *label =
            text_is_empty(step->label)
                ? text_format("step %" PRIu64 ": %s", first_number + i, step_kind_name(step->kind))
                : text_copy(step->label);
        is_sound = build_begin_step(build, first_number + i, label, 0, err) &&
                   step_take(build, &stages[position], stages, step, err);
    }
    return is_sound;
}

/* ---- The result ---- */

static void describe_result(struct build *build, const struct stage *stage)
{
    const struct build_recipe *recipe = &build->order->recipe;
    struct template_descriptor descriptor = stage_describe(stage);
    descriptor.format = TEMPLATE_FORMAT;
    if (!text_is_empty(recipe->start_command) || !text_is_empty(recipe->ready_command)) {
        descriptor.config.start_command = recipe->start_command;
        descriptor.config.ready_command = recipe->ready_command;
        descriptor.config.ready_timeout_ms = 0;
    }
    if (recipe->ready_timeout_ms != 0) {
        descriptor.config.ready_timeout_ms = recipe->ready_timeout_ms;
    }
    AUTO_FREE char *digest = template_digest(&descriptor);
    descriptor.digest = digest;
    build->result = MESSAGE_COPY(template_descriptor, &descriptor);
}

/* This also leaves the shape's boot in the cache, so the first create there is quick. */
static bool try_result(struct build *build, const void *context, struct step_record *record,
                       struct error *err)
{
    const struct template_descriptor *result = build->result;
    for (size_t i = 0; i < result->layers.count; i++) {
        AUTO_FREE char *path =
            layer_obtain(&result->layers.items[i], build->right, &build->holds, err);
        if (path == NULL) {
            return false;
        }
    }
    template_lend(result);
    bool has_started =
        box_end(&build->box, err) && box_start(&build->box, result->digest, DISK_MIB_DEFAULT, err);
    template_take_back(result);
    if (!has_started && err->code == ERR_INTERNAL) {
        err->code = ERR_BUILD_FAILED; /* another host would fare no better */
    }
    return has_started;
}

static bool finish(struct build *build, const struct stage *stage, struct error *err)
{
    const struct build_recipe *recipe = &build->order->recipe;
    describe_result(build, stage);
    const struct template_config *config = &build->result->config;
    uint64_t ready_ms =
        config->ready_timeout_ms != 0 ? config->ready_timeout_ms : READY_TIMEOUT_MS_DEFAULT;
    if (!build_begin_step(build, BUILD_STEP_FINAL, "starting the template", ready_ms, err)) {
        return false;
    }
    if (stage->layer_count == 0) {
        return error_set(err, ERR_BUILD_FAILED, "it has no files at all");
    }
    /* Each step has stored its own layer, and each built parent has too. */
    const struct template_layer *bottom = &stage->layers[0];
    if (text_after(bottom->object, STOCK_PREFIX) != NULL &&
        !step_cache_store_layer(build, bottom, recipe->skip_cache, err)) {
        return false;
    }
    AUTO_FREE char *trial = text_format("try %s %" PRIu64 " %" PRIu64, build->result->digest,
                                        recipe->vcpus, recipe->memory_mib);
    return step_cache_obtain(build, bytes_of_text(trial), stage->skips_cache, try_result, NULL,
                             err) != NULL;
}

bool recipe_follow(struct build *build, struct error *err)
{
    const struct build_stage_list *given = &build->order->recipe.stages;
    AUTO_FREE struct stage *stages = NEW_ARRAY(struct stage, given->count);
    bool is_needed[BUILD_STAGES_MAX] = {0};
    choose_stages(given, is_needed);
    uint64_t number = 1;
    for (size_t i = 0; i < given->count; i++) {
        if (is_needed[i] && !follow_stage(build, stages, i, number, err)) {
            return false;
        }
        number += given->items[i].steps.count;
    }
    return finish(build, &stages[given->count - 1], err);
}
