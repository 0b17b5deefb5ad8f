/* The first stage becomes the deadline, which the worker keeps, and the others count from it. */
#include "idle.h"

#include "cluster/rules.h"
#include "common/core/text.h"
#include "spec.h"
#include "web/fields.h"

/* Mildest first. */
static const enum sandbox_action idle_actions[] = {ACTION_PAUSE, ACTION_SUSPEND, ACTION_STOP,
                                                   ACTION_DELETE};

static size_t rank_of(uint64_t action)
{
    size_t rank = 0;
    while (rank < COUNT_OF(idle_actions) && idle_actions[rank] != action) {
        rank++;
    }
    return rank;
}

static bool read_action(const json_t *object, const char *field, uint64_t *action,
                        struct error *err)
{
    const char *name = "delete";
    if (!field_text(object, field, &name, err)) {
        return false;
    }
    *action = sandbox_action_parse(name);
    return rank_of(*action) < COUNT_OF(idle_actions) ||
           error_invalid(err, field, "%s must be pause, suspend, stop or delete", field);
}

static void set_stages(const struct idle_stage *stages, size_t count, struct deadline *deadline,
                       struct idle_policy *idle)
{
    deadline->pause = stages[0].action != ACTION_DELETE;
    deadline->spare_paused = deadline->pause;
    idle->stages = (struct idle_stage_list){stages, count};
}

static void set_default(struct deadline *deadline, struct idle_policy *idle)
{
    static const struct idle_stage suspend = {.action = ACTION_SUSPEND};
    set_stages(&suspend, 1, deadline, idle);
}

static bool read_wake(struct request *request, const json_t *policy, struct idle_policy *idle,
                      struct error *err)
{
    struct texts causes = {0};
    if (!field_texts(request, policy, "wake.on", &causes, err)) {
        return false;
    }
    for (size_t i = 0; i < causes.count; i++) {
        if (text_equal(causes.items[i], "access")) {
            idle->wake_on_access = true;
        } else if (text_equal(causes.items[i], "command")) {
            idle->wake_on_command = true;
        } else {
            return error_set(err, ERR_INVALID, "wake.on takes access and command, not '%.64s'",
                             causes.items[i]);
        }
    }
    return true;
}

static bool check_condition(const json_t *policy, const json_t *stage, struct error *err)
{
    const char *set_name = "";
    if (!field_text(stage, "condition_set", &set_name, err)) {
        return false;
    }
    const json_t *set = json_object_get(field_get(policy, "condition_sets"), set_name);
    if (!json_is_object(set)) {
        return error_set(err, ERR_INVALID, "there is no condition set '%.64s'", set_name);
    }
    const char *kind = "inactivity";
    const char *source = "access";
    return field_text(set, "kind", &kind, err) &&
           field_text(set, "activity_source", &source, err) &&
           ((text_equal(kind, "inactivity") && text_equal(source, "access")) ||
            error_set(err, ERR_UNSUPPORTED,
                      "the condition set '%.64s' is not supported: a stage can only wait for "
                      "inactivity of access",
                      set_name));
}

static bool read_stages(struct request *request, const json_t *policy, const json_t *list,
                        struct deadline *deadline, struct idle_policy *idle, struct error *err)
{
    size_t count = json_array_size(list);
    if (count > IDLE_STAGES_MAX) {
        return error_set(err, ERR_INVALID, "there may be %d stages", IDLE_STAGES_MAX);
    }
    struct idle_stage *stages = request_keep(request, NEW_ARRAY(struct idle_stage, count));
    uint64_t previous_ms = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *stage = json_array_get(list, i);
        uint64_t at_ms = 0;
        if (!check_condition(policy, stage, err) || !field_require(stage, "at", err) ||
            !native_read_timeout(stage, "at", &at_ms, err) ||
            !field_require(stage, "action", err) ||
            !read_action(stage, "action", &stages[i].action, err)) {
            return false;
        }
        if (i == 0) {
            deadline->timeout_ms = at_ms;
        } else if (at_ms <= previous_ms ||
                   rank_of(stages[i].action) < rank_of(stages[i - 1].action)) {
            return error_set(err, ERR_INVALID,
                             "each stage must come later than the one before, and be no milder");
        }
        stages[i].delay_ms = at_ms - deadline->timeout_ms;
        previous_ms = at_ms;
    }
    set_stages(stages, count, deadline, idle);
    return true;
}

static bool read_policy(struct request *request, const json_t *policy, struct deadline *deadline,
                        struct idle_policy *idle, struct error *err)
{
    json_t *stages = NULL;
    deadline->timeout_ms = DEADLINE_SECONDS_MAX * UINT64_C(1000);
    if (read_wake(request, policy, idle, err) && field_array(policy, "stages", &stages, err) &&
        (json_array_size(stages) == 0 ||
         read_stages(request, policy, stages, deadline, idle, err))) {
        return true;
    }
    error_wrap(err, "auto_lifecycle");
    return error_detail(err, "auto_lifecycle");
}

static bool read_shorthand(struct request *request, const json_t *body, struct deadline *deadline,
                           struct idle_policy *idle, struct error *err)
{
    struct idle_stage *stage = REQUEST_NEW(request, struct idle_stage);
    if (!native_read_timeout(body, "idle_timeout", &deadline->timeout_ms, err) ||
        !read_action(body, "idle_action", &stage->action, err)) {
        return false;
    }
    idle->wake_on_access = stage->action == ACTION_SUSPEND;
    set_stages(stage, 1, deadline, idle);
    return true;
}

bool native_read_idle(struct request *request, const json_t *body, struct deadline *deadline,
                      struct idle_policy *idle, struct error *err)
{
    json_t *policy = NULL;
    if (!field_object(body, "auto_lifecycle", &policy, err)) {
        return false;
    }
    if (field_get(body, "idle_timeout") != NULL) {
        return policy == NULL ? read_shorthand(request, body, deadline, idle, err)
                              : error_invalid(err, "idle_timeout",
                                              "give idle_timeout or auto_lifecycle, not both");
    }
    if (field_get(body, "idle_action") != NULL) {
        return error_invalid(err, "idle_action", "idle_action needs idle_timeout");
    }
    if (policy == NULL) {
        set_default(deadline, idle);
        return true;
    }
    return read_policy(request, policy, deadline, idle, err);
}

bool native_read_idle_change(struct request *request, const json_t *body, struct deadline *deadline,
                             struct idle_policy *idle, struct error *err)
{
    const char *mode = "";
    json_t *policy = NULL;
    if (field_get(body, "auto_lifecycle") == NULL) {
        return true;
    }
    if (!field_text(body, "auto_lifecycle.mode", &mode, err) ||
        !field_object(body, "auto_lifecycle.policy", &policy, err)) {
        return false;
    }
    if (text_equal(mode, "inherit_template_default")) {
        set_default(deadline, idle);
        return true;
    }
    return text_equal(mode, "set") && policy != NULL
               ? read_policy(request, policy, deadline, idle, err)
               : error_invalid(err, "auto_lifecycle",
                               "auto_lifecycle needs the mode set, with a policy, or the mode "
                               "inherit_template_default");
}
