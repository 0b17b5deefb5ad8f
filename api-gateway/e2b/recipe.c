/* E2B's clients parse Dockerfiles themselves, and send one source and five kinds of step. */
#include <string.h>

#include "cluster/rules.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/encoding.h"
#include "dockerfile/words.h"
#include "spec.h"
#include "templates.h"
#include "templates/sources.h"
#include "templates/templates.h"
#include "web/fields.h"

enum {
    /* Even repaired, this much of a step's text fits its label. */
    LABEL_TEXT_MAX = 160,
};

const char *e2b_upload_name(struct request *request, const char *files_hash, struct error *err)
{
    if (!digest_is_valid(files_hash)) {
        error_invalid(err, "filesHash", "a hash of files has 64 lower-case hex digits");
        return NULL;
    }
    struct digest name = digest_hmac(bytes_of_text("e2b files"), bytes_of_text(files_hash));
    return request_keep(request, text_copy(name.hex));
}

static bool read_login(const json_t *body, struct build_source *source, struct error *err)
{
    json_t *login = NULL;
    const char *type = NULL;
    if (!field_object(body, "fromImageRegistry", &login, err) ||
        !field_text(body, "fromImageRegistry.type", &type, err)) {
        return false;
    }
    if (login != NULL && !text_equal(type, "registry")) {
        return error_set(err, ERR_UNSUPPORTED,
                         "registries of the type '%.64s' are not supported by Warren: give a "
                         "username and a password, such as a token from the cloud's own tool",
                         type == NULL ? "" : type);
    }
    return login == NULL || source->kind != SOURCE_IMAGE || build_read_login(login, source, err);
}

static bool read_source(struct request *request, struct build_source *source, struct error *err)
{
    const char *image = NULL;
    const char *template = NULL;
    if (!field_text(request->json, "fromImage", &image, err) ||
        !field_text(request->json, "fromTemplate", &template, err)) {
        return false;
    }
    if (text_is_empty(image) == text_is_empty(template)) {
        return error_invalid(err, "fromImage", "a build takes one of fromImage and fromTemplate");
    }
    if (!text_is_empty(image)) {
        return source_of_image(image, source, err) && read_login(request->json, source, err);
    }
    source->kind = SOURCE_TEMPLATE;
    source->reference = e2b_without_team(request, template);
    return rules_check_template(source->reference, err);
}

static const char *label_of(struct request *request, size_t index, const struct build_step *step)
{
    /* The values of variables may be secrets. */
    bool shows_second = step->kind == STEP_COPY;
    AUTO_FREE char *text =
        text_format("%.*s%s%.*s", LABEL_TEXT_MAX, step->words.items[0], shows_second ? " " : "",
                    LABEL_TEXT_MAX, shows_second ? step->words.items[1] : "");
    for (char *end = text; (end = strpbrk(end, "\r\n")) != NULL;) {
        *end = ' ';
    }
    AUTO_BUFFER label = {0};
    buffer_printf(&label, "step %zu: %s ", index + 1, step_kind_name(step->kind));
    utf8_repair(BYTES_OF(text, strnlen(text, LABEL_TEXT_MAX)), &label);
    return request_keep(request, text_copy(buffer_text(&label)));
}

/* [source, destination, owner, mode] */
static bool read_copy(struct request *request, const json_t *json, struct build_step *step,
                      struct error *err)
{
    struct texts arguments = step->words;
    const char **words = request_keep(request, NEW_ARRAY(const char *, 2));
    words[0] = request_keep(request, pattern_of_text(arguments.items[0]));
    words[1] = arguments.items[1];
    step->words = (struct texts){words, 2};
    step->owner = arguments.count > 2 ? arguments.items[2] : NULL;
    step->mode = arguments.count > 3 ? arguments.items[3] : NULL;
    const char *files_hash = NULL;
    return field_text(json, "filesHash", &files_hash, err) &&
           (step->upload = e2b_upload_name(request, files_hash, err)) != NULL &&
           (text_is_empty(step->mode) || mode_check(step->mode, err));
}

static bool has_right_count(const struct build_step *step)
{
    size_t count = step->words.count;
    switch (step->kind) {
    case STEP_RUN:
        return count == 1 || count == 2;
    case STEP_COPY:
        return count >= 2 && count <= 4;
    case STEP_ENV:
        return count > 0 && count % 2 == 0;
    case STEP_USER:
    case STEP_WORKDIR:
        return count == 1;
    default:
        return false;
    }
}

static bool read_step(struct request *request, const json_t *json, size_t index,
                      struct build_step *step, struct error *err)
{
    const char *type = "";
    if (!field_text(json, "type", &type, err) ||
        !field_texts(request, json, "args", &step->words, err) ||
        !field_bool(json, "force", &step->skip_cache, err)) {
        return false;
    }
    step->kind = step_kind_parse(type);
    if (!has_right_count(step)) {
        return error_invalid(err, "steps",
                             "a step of the type '%.64s' with %zu args is not supported", type,
                             step->words.count);
    }
    step->label = label_of(request, index, step);
    if (step->kind == STEP_RUN) {
        step->owner = step->words.count > 1 ? step->words.items[1] : NULL;
        step->words.count = 1;
    }
    return step->kind != STEP_COPY || read_copy(request, json, step, err);
}

bool e2b_read_recipe(struct request *request, struct build_recipe *recipe, struct error *err)
{
    const json_t *body = request->json;
    struct build_stage *stage = REQUEST_NEW(request, struct build_stage);
    json_t *list = NULL;
    if (!read_source(request, &stage->source, err) || !field_array(body, "steps", &list, err)) {
        return false;
    }
    size_t count = json_array_size(list);
    if (count > BUILD_STEPS_MAX) {
        return error_invalid(err, "steps", "a build may have %d steps", BUILD_STEPS_MAX);
    }
    struct build_step *steps = request_keep(request, NEW_ARRAY(struct build_step, count));
    for (size_t i = 0; i < count; i++) {
        if (!read_step(request, json_array_get(list, i), i, &steps[i], err)) {
            return error_wrap(err, "step %zu", i + 1);
        }
    }
    stage->steps = (struct build_step_list){steps, count};
    recipe->stages = (struct build_stage_list){stage, 1};
    recipe->e2b_habits = true;
    return field_bool(body, "force", &recipe->skip_cache, err) &&
           build_read_commands(body, "startCmd", "readyCmd", recipe, err);
}
