#pragma once

#include "build.h"
#include "stage.h"

/* Gives an empty stage the files and the config of an image, from a registry or an archive. All of
 * the image's layers become one of ours. */
bool images_begin_stage(struct build *build, struct stage *stage, const struct build_source *source,
                        struct error *err);
