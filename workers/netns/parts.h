/* The steps of warren-netns. Each works on the namespace that the process is in. */
#pragma once

#include <stdbool.h>

/* Where the rules send a guest's traffic. */
#define CONNECTIONS_PORT 15001
#define QUERIES_PORT 15053

/* These two tell the worker why, and exit. `require` adds the text of errno. */
__attribute__((format(printf, 1, 2))) _Noreturn void give_up(const char *format, ...);
void require(bool succeeded, const char *step);

/* Returns false with errno set. */
bool write_setting(const char *path, const char *value);

/* Returns the open tap, which is up and has the gateway's address. */
int tap_create(void);

void rules_install(void);
