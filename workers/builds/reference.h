/* The name of an image, as `docker pull` reads it. Pure. */
#pragma once

#include "common/core/error.h"

#define DOCKER_HUB_HOST "registry-1.docker.io"

struct reference {
    char host[IMAGE_REFERENCE_MAX + 1]; /* with any port; empty for Docker Hub */
    char repository[IMAGE_REFERENCE_MAX + sizeof("library/")];
    char version[IMAGE_REFERENCE_MAX + 1]; /* a digest if there is one, or else a tag */
};

bool reference_parse(const char *text, struct reference *reference, struct error *err);
