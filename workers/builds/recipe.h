#pragma once

#include "build.h"

/* Whether the recipe has the form that the rest of this folder counts on. Pure. */
bool recipe_check(const struct build_recipe *recipe, struct error *err);

bool recipe_copies_from_stage(const struct build_step *step);

/* The whole of a build. It leaves build->result. */
bool recipe_follow(struct build *build, struct error *err);
