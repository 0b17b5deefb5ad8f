/* Files into and out of the box in which steps run. It starts only when first needed, and is given
 * each thing once. Names are those of a build_task, and last as long as the build. */
#pragma once

#include "build.h"
#include "stage.h"

const char *workshop_new_name(struct build *build);

/* The path in the guest of a name, for free(). */
char *workshop_path(const char *name);

/* Sends what `produce` gives, and returns the file's name. */
const char *workshop_send(struct build *build, produce_fn produce, void *context,
                          struct error *err);

/* The folder into which the upload of those digits is unpacked. */
const char *workshop_send_upload(struct build *build, const char *digits, struct error *err);

bool workshop_send_layers(struct build *build, const struct stage *stage, struct texts *names,
                          struct error *err);

/* Does a task, and gives its result. Any layer that it made is fetched, and put into `layer`, which
 * may be NULL for a task that makes none. */
const struct task_result *workshop_do(struct build *build, const struct build_task *task,
                                      struct template_layer *layer, struct error *err);
