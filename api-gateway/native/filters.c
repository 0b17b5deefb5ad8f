#include "filters.h"

#include <string.h>

#include "common/core/text.h"
#include "web/json.h"

static bool read_states(const char *list, uint64_t (*parse_state)(const char *name),
                        uint64_t *states, struct error *err)
{
    AUTO_FREE char *names = text_copy(list);
    char *rest = names;
    for (const char *name = NULL; (name = strsep(&rest, ",")) != NULL;) {
        uint64_t state = parse_state(name);
        if (state == 0) {
            return error_invalid(err, "state", "there is no state '%.64s'", name);
        }
        *states |= STATE_BIT(state);
    }
    return true;
}

bool native_read_filter(struct request *request, struct sandbox_filter *filter,
                        uint64_t (*parse_state)(const char *name), uint64_t *states,
                        struct error *err)
{
    filter->template_name = request_query(request, "template");
    filter->name = request_query(request, "name");
    filter->metadata = request_keep_json(request, json_object());
    for (size_t i = 0; i < request->query.count; i++) {
        const struct url_parameter *parameter = &request->query.parameters[i];
        const char *key = text_after(parameter->name, "metadata.");
        if (key != NULL) {
            json_object_set_new_nocheck(filter->metadata, key, json_of_text(parameter->value));
        } else if (text_equal(parameter->name, "state") &&
                   !read_states(parameter->value, parse_state, states, err)) {
            return false;
        }
    }
    return true;
}
