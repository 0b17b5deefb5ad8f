#include "stage.h"

#include <string.h>

#include "common/core/text.h"

bool stage_add_layer(struct stage *stage, const struct template_layer *layer, struct error *err)
{
    if (layer->size == 0) {
        return true;
    }
    if (stage->layer_count == TEMPLATE_LAYERS_MAX) {
        return error_set(err, ERR_TOO_LARGE,
                         "a template may have %d layers: one for its image, and one for each step "
                         "that changes files",
                         TEMPLATE_LAYERS_MAX);
    }
    stage->layers[stage->layer_count++] = *layer;
    return true;
}

void stage_take_config(struct stage *stage, const struct template_config *config)
{
    stage->config = *config;
    stage->env.count = config->env.count;
    for (size_t i = 0; i < config->env.count; i++) {
        stage->env.items[i] = config->env.items[i];
    }
}

struct template_descriptor stage_describe(const struct stage *stage)
{
    struct template_descriptor descriptor = {
        .layers = {stage->layers, stage->layer_count},
        .config = stage->config,
    };
    descriptor.config.env = variables_list(&stage->env);
    return descriptor;
}

bool variables_set(struct variables *variables, struct variable variable, struct error *err)
{
    if (text_is_empty(variable.name) || strchr(variable.name, '=') != NULL ||
        strlen(variable.name) > ENV_NAME_MAX) {
        return error_set(err, ERR_INVALID, "`%.*s` cannot be the name of a variable", ENV_NAME_MAX,
                         variable.name);
    }
    if (strlen(variable.value) > ENV_VALUE_MAX) {
        return error_set(err, ERR_TOO_LARGE, "the value of %s is over the limit of %d bytes",
                         variable.name, ENV_VALUE_MAX);
    }
    size_t position = 0;
    while (position < variables->count &&
           !text_equal(variables->items[position].name, variable.name)) {
        position++;
    }
    if (position == ENV_COUNT_MAX) {
        return error_set(err, ERR_TOO_LARGE, "there are over %d variables", ENV_COUNT_MAX);
    }
    variables->items[position] = variable;
    variables->count += position == variables->count;
    return true;
}

struct variable_list variables_list(const struct variables *variables)
{
    return (struct variable_list){variables->items, variables->count};
}
