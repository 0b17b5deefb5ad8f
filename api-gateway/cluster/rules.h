/* What a sandbox or a command may be, on every surface. Failures are ERR_INVALID, and name the
 * field as the native API does. */
#pragma once

#include "schemas/messages.h"

enum {
    METADATA_COUNT_MAX = 64,
    METADATA_KEY_MAX = 128,
    METADATA_VALUE_MAX = 1024,
    METADATA_TOTAL_MAX = 16384,
    TERMINAL_SIZE_MAX = 65535,
    TERMINAL_COLUMNS_DEFAULT = 80,
    TERMINAL_ROWS_DEFAULT = 24,
    SIGNAL_MAX = 64,
};

#define DEADLINE_SECONDS_MAX UINT32_MAX

/* Check a spec before adding the surface's own variables, for which the record has spare room. */
bool rules_check_spec(const struct sandbox_spec *spec, struct error *err);

bool rules_check_command(const struct command *command, struct error *err);
bool rules_check_env(const struct variable_list *env, struct error *err);
bool rules_check_template(const char *reference, struct error *err);
bool rules_check_metadata(const char *metadata_json, struct error *err);

/* Both take an empty text. A reference is a name or an id. */
bool rules_check_snapshot_name(const char *name, struct error *err);
bool rules_check_snapshot_reference(const char *reference, struct error *err);

bool rules_check_deadline(uint64_t timeout_ms, const char *field, struct error *err);
