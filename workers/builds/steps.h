#pragma once

#include "build.h"
#include "stage.h"

/* Takes the stage one step further. `stages` are the earlier ones, by their number. */
bool step_take(struct build *build, struct stage *stage, const struct stage *stages,
               const struct build_step *step, struct error *err);

/* Gives an image the user that E2B's clients expect, with sudo if that can be had. */
bool step_add_usual_user(struct build *build, struct stage *stage, struct error *err);
