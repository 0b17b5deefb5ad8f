#include "steps.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "expand.h"
#include "schemas/guest_paths.h"
#include "step_cache.h"
#include "workshop.h"

#define USUAL_USER "user"

enum {
    /* Variables can make a small recipe stand for gigabytes of words. */
    EXPANDED_SIZE_MAX = 16 * MIB,
};

/* ---- Steps that change files ---- */

/* The task lacks the names of its files, which differ from one build to the next. */
struct change {
    const struct stage *stage;
    struct build_task task;
    const char *upload;
    const struct stage *source;
};

static bool make_change(struct build *build, const void *context, struct step_record *record,
                        struct error *err)
{
    const struct change *change = context;
    struct build_task task = change->task;
    task.output = workshop_new_name(build);
    task.authority = build->order->egress.ca_certificate;
    if (!workshop_send_layers(build, change->stage, &task.layers, err) ||
        (change->source != NULL &&
         !workshop_send_layers(build, change->source, &task.source_layers, err))) {
        return false;
    }
    if (change->upload != NULL) {
        task.input = workshop_send_upload(build, change->upload, err);
        if (task.input == NULL) {
            return false;
        }
    }
    const struct task_result *result = workshop_do(build, &task, &record->layer, err);
    record->config.workdir = result != NULL ? result->folder : NULL;
    return result != NULL;
}

static void add_layers(const struct stage *stage, struct buffer *inputs)
{
    struct template_descriptor layers = {.layers = {stage->layers, stage->layer_count}};
    MESSAGE_ENCODE(template_descriptor, &layers, inputs);
}

/* What the guest would refuse is refused here, with a reason. */
static bool check_task(const struct build_task *task, struct error *err)
{
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(build_task, task, &encoded);
    AUTO_FREE struct build_task *decoded = MESSAGE_DECODE(build_task, buffer_bytes(&encoded), err);
    return decoded != NULL;
}

static const struct step_record *apply(struct build *build, struct stage *stage,
                                       struct change change, struct error *err)
{
    change.stage = stage;
    AUTO_BUFFER inputs = {0};
    MESSAGE_ENCODE(build_task, &change.task, &inputs);
    add_layers(stage, &inputs);
    buffer_append_text(&inputs, change.upload != NULL ? change.upload : "");
    if (change.source != NULL) {
        add_layers(change.source, &inputs);
    }
    if (!check_task(&change.task, err)) {
        return NULL;
    }
    const struct step_record *record = step_cache_obtain(
        build, buffer_bytes(&inputs), stage->skips_cache, make_change, &change, err);
    return record != NULL && stage_add_layer(stage, &record->layer, err) ? record : NULL;
}

/* ---- Words ---- */

static bool has_e2b_habits(const struct build *build)
{
    return build->order->recipe.e2b_habits;
}

/* The result lasts as long as the build. */
static const char *expand(struct build *build, const struct stage *stage, const char *text,
                          struct error *err)
{
    const char *user = stage->config.user;
    bool is_root = text_is_empty(user) || text_equal(user, "root");
    AUTO_FREE char *home = is_root ? text_copy("/root") : text_format("/home/%s", user);
    const struct variable defaults[] = {{"PATH", DEFAULT_PATH}, {"HOME", home}};
    const struct variable_list scopes[] = {
        variables_list(&stage->env),
        variables_list(&stage->arguments),
        {defaults, has_e2b_habits(build) ? COUNT_OF(defaults) : 1},
    };
    const char *word = build_keep(build, expand_variables(text, scopes, COUNT_OF(scopes), err));
    build->expanded_size += word != NULL ? strlen(word) : 0;
    if (build->expanded_size > EXPANDED_SIZE_MAX) {
        error_set(err, ERR_TOO_LARGE,
                  "with their variables filled in, the steps have over %d bytes",
                  EXPANDED_SIZE_MAX);
        return NULL;
    }
    return word;
}

static bool expand_all(struct build *build, const struct stage *stage, struct texts *words,
                       struct error *err)
{
    const char **items = build_keep(build, NEW_ARRAY(const char *, words->count + 1));
    for (size_t i = 0; i < words->count; i++) {
        items[i] = expand(build, stage, words->items[i], err);
        if (items[i] == NULL) {
            return false;
        }
    }
    words->items = items;
    return true;
}

/* Who the step is done as, and where. */
static struct command setting_of(const struct build *build, const struct stage *stage)
{
    bool starts_at_top = text_is_empty(stage->config.workdir) && !has_e2b_habits(build);
    return (struct command){
        .user = stage->works_as_root ? "root" : stage->config.user,
        .cwd = starts_at_top ? "/" : stage->config.workdir,
    };
}

/* ---- Each kind ---- */

static struct texts in_shell(struct build *build, const struct stage *stage, const char *script)
{
    static const char *const dockers[] = {"/bin/sh", "-c"};
    static const char *const e2bs[] = {"/bin/bash", "-l", "-c"};
    struct texts shell = stage->shell;
    if (shell.count == 0) {
        shell = has_e2b_habits(build) ? (struct texts){e2bs, COUNT_OF(e2bs)}
                                      : (struct texts){dockers, COUNT_OF(dockers)};
    }
    const char **argv = build_keep(build, NEW_ARRAY(const char *, shell.count + 1));
    memcpy(argv, shell.items, shell.count * sizeof(*argv));
    argv[shell.count] = script;
    return (struct texts){argv, shell.count + 1};
}

static bool run(struct build *build, struct stage *stage, const struct build_step *step,
                const char *owner, struct error *err)
{
    struct variables env = stage->arguments;
    for (size_t i = 0; i < stage->env.count; i++) {
        if (!variables_set(&env, stage->env.items[i], err)) {
            return false;
        }
    }
    struct build_task task = {.kind = TASK_RUN, .command = setting_of(build, stage)};
    task.command.argv = step->exec ? step->words : in_shell(build, stage, step->words.items[0]);
    task.command.env = variables_list(&env);
    if (!text_is_empty(owner)) {
        task.command.user = owner;
    }
    return apply(build, stage, (struct change){.task = task}, err) != NULL;
}

static bool copy(struct build *build, struct stage *stage, const struct stage *stages,
                 const struct build_step *step, const char *owner, struct error *err)
{
    struct change change = {
        .task =
            {
                .kind = TASK_COPY,
                .command = setting_of(build, stage),
                .paths = step->words,
                .owner = text_is_empty(owner) && has_e2b_habits(build) ? stage->config.user : owner,
                .mode = step->mode,
                .unpacks = step->kind == STEP_ADD,
                .is_inline = step->is_inline,
            },
    };
    if (!text_is_empty(step->upload)) {
        change.upload = step->upload;
    } else if (!step->is_inline) {
        change.source = &stages[step->stage];
    }
    change.task.content = expand(build, stage, step->content, err);
    return change.task.content != NULL && expand_all(build, stage, &change.task.paths, err) &&
           apply(build, stage, change, err) != NULL;
}

/* All of a step's values see the variables as they were before it. */
static bool set_variables(struct build *build, struct stage *stage, struct variables *variables,
                          struct texts words, struct error *err)
{
    bool is_set = expand_all(build, stage, &words, err);
    for (size_t i = 0; is_set && i + 1 < words.count; i += 2) {
        is_set =
            variables_set(variables, (struct variable){words.items[i], words.items[i + 1]}, err);
    }
    return is_set;
}

static bool change_folder(struct build *build, struct stage *stage, const char *word,
                          struct error *err)
{
    const char *path = expand(build, stage, word, err);
    if (path == NULL) {
        return false;
    }
    struct build_task task = {
        .kind = TASK_FOLDER,
        .command = setting_of(build, stage),
        .paths = {&path, 1},
        .owner = stage->config.user,
    };
    const struct step_record *record = apply(build, stage, (struct change){.task = task}, err);
    if (record != NULL) {
        stage->config.workdir = record->config.workdir;
    }
    return record != NULL;
}

static bool change_user(struct build *build, struct stage *stage, const char *user,
                        struct error *err)
{
    if (strlen(user) > LABEL_MAX) {
        return error_set(err, ERR_TOO_LARGE, "a user's name may have %d bytes", LABEL_MAX);
    }
    stage->config.user = user;
    stage->works_as_root = false;
    struct build_task task = {.kind = TASK_ACCOUNT, .command.user = user};
    return !has_e2b_habits(build) || text_equal(user, "root") ||
           apply(build, stage, (struct change){.task = task}, err) != NULL;
}

bool step_take(struct build *build, struct stage *stage, const struct stage *stages,
               const struct build_step *step, struct error *err)
{
    stage->skips_cache |= step->skip_cache;
    const char *first_word = step->words.items[0];
    const char *user =
        expand(build, stage, step->kind == STEP_USER ? first_word : step->owner, err);
    if (user == NULL) {
        return false;
    }
    switch (step->kind) {
    case STEP_RUN:
        return run(build, stage, step, user, err);
    case STEP_COPY:
    case STEP_ADD:
        return copy(build, stage, stages, step, user, err);
    case STEP_ENV:
        return set_variables(build, stage, &stage->env, step->words, err);
    case STEP_ARG:
        return set_variables(build, stage, &stage->arguments, step->words, err);
    case STEP_WORKDIR:
        return change_folder(build, stage, first_word, err);
    case STEP_USER:
        return change_user(build, stage, user, err);
    default:
        stage->shell = step->words;
        return true;
    }
}

bool step_add_usual_user(struct build *build, struct stage *stage, struct error *err)
{
    static const char *const install_sudo[] = {
        "/bin/sh", "-c",
        "has() { command -v \"$1\" >/dev/null; }\n"
        "if has sudo; then exit\n"
        "elif has apt-get; then apt-get -qq update -o Acquire::Retries=0 &&\n"
        "    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends sudo\n"
        "elif has apk; then apk add --no-cache sudo\n"
        "elif has dnf; then dnf -qy install sudo\n"
        "elif has yum; then yum -qy install sudo\n"
        "fi\n"
        "has sudo || echo 'warning: the image has no sudo, and none could be installed'"};
    struct build_step step = {.words = {install_sudo, COUNT_OF(install_sudo)}, .exec = true};
    return run(build, stage, &step, "root", err) && change_user(build, stage, USUAL_USER, err);
}
