/* Where `warren up` finds things. Each function returns an absolute path, for free(). */
#pragma once

#include "common/core/error.h"

/* Under the home folder. */
#define USUAL_DATA_DIR ".local/share/warren"

/* Where the packaged services keep things: see deploy/systemd. */
#define SYSTEM_DATA_DIR "/var/lib/warren"
#define SYSTEM_SETTINGS_DIR "/etc/warren"
#define SYSTEM_REDIS_DIR "/run/warren/redis"

/* The setting's value, or, if that is empty, `usual` under the home folder. */
char *path_of_setting(const char *value, const char *usual, struct error *err);

/* The link through which the CLI finds the `env` of a running cluster. */
char *path_of_env_link(struct error *err);

/* One of our own executables, by its place relative to the folder of this one. */
char *path_of_own_program(const char *relative, struct error *err);

/* A program on PATH. The error names the Debian package that has it. */
char *path_of_system_program(const char *name, const char *package, struct error *err);
