/* What a request may name in a guest's file system, on every surface. */
#pragma once

#include "schemas/messages.h"

/* `field` is what the request calls the path. An empty path passes. */
bool file_check_place(const struct file_place *place, const char *field, struct error *err);

/* A list of paths or globs. */
bool file_check_list(struct texts list, size_t max_count, const char *field, struct error *err);

/* Permissions in octal, such as "755". */
bool file_parse_mode(const char *text, uint64_t *mode, struct error *err);
