/* The keys of a data directory, and the file that hands the first one to clients. */
#pragma once

#include "address.h"

#define FIRST_KEY_FILE "key"
#define SECRETS_KEY_FILE "secrets-key"

/* The first operator's API key, for free(). It is made if the folder has none. */
char *first_key_ensure(const char *folder, struct error *err);

bool secrets_key_ensure(const char *folder, struct error *err);

/* Writes the `export` lines that lead every client to this address. */
bool env_file_write(const char *path, const struct address *address, const char *key,
                    struct error *err);

/* A small file's first line, for free(). */
char *line_file_read(const char *path, struct error *err);
