/* What a stage has come to so far. Its text is borrowed from the build, so it may be copied. */
#pragma once

#include "schemas/messages.h"

struct variables {
    struct variable items[ENV_COUNT_MAX];
    size_t count;
};

/* Starts zeroed. */
struct stage {
    struct template_layer layers[TEMPLATE_LAYERS_MAX];
    size_t layer_count;
    struct template_config config; /* but for its variables, which are `env` */
    struct variables env;
    struct variables arguments;
    struct texts shell; /* empty: the usual one */
    bool works_as_root; /* whoever the config's user is */
    bool skips_cache;
};

/* An empty one changes nothing. */
bool stage_add_layer(struct stage *stage, const struct template_layer *layer, struct error *err);
void stage_take_config(struct stage *stage, const struct template_config *config);

/* Borrows from the stage. */
struct template_descriptor stage_describe(const struct stage *stage);

/* Adds or replaces. */
bool variables_set(struct variables *variables, struct variable variable, struct error *err);
struct variable_list variables_list(const struct variables *variables);
