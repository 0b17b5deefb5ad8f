/* Starts a program in a session of its own, as a given user, inside a cgroup. */
#pragma once

#include "sandbox/user.h"
#include "schemas/messages.h"

struct spawn_plan {
    const struct command *command; /* decoded or copied; its cwd is absolute */
    const struct user *user;
    char *const *environment;
    int cgroup;
};

/* The descriptors are the caller's, and -1 where there is none. */
struct spawned {
    pid_t pid;
    int input;
    int output;
    int errors;
};

/* Returns once the program runs. A child that failed is left for the caller's reaper. */
bool spawn(const struct spawn_plan *plan, struct spawned *spawned, struct error *err);
