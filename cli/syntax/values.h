/* What people type as sizes, times, signals and ports. A failure's message quotes the text. */
#pragma once

#include <stdint.h>

#include "common/core/error.h"

/* "512" and "512m" are MiB, "2g" and "1.5GiB" are GiB. */
bool value_mebibytes(const char *text, uint64_t *mebibytes, struct error *err);

/* "30" is seconds, and so are "30s", "1.5m", "2h" and "1d". */
bool value_milliseconds(const char *text, uint64_t *milliseconds, struct error *err);

/* "9", "KILL", "kill" or "SIGKILL". */
bool value_signal(const char *text, int *number, struct error *err);

struct port_mapping {
    uint16_t local; /* 0: any free one */
    uint16_t remote;
};

/* "80", "8080:80" or ":80". */
bool value_port_mapping(const char *text, struct port_mapping *mapping, struct error *err);
