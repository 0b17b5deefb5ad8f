/* Builds: those that are open, and the last few that have ended. */
#pragma once

#include "nodes.h"

enum {
    LOG_TAIL_LINES = 50,
};

struct build {
    struct build_record *record;
    struct build_plan *plan; /* while it is queued or running */
    bool lost_credentials;   /* with the broker that accepted it */

    /* For runs.c. */
    struct node *node;
    struct run *run;

    /* For build_log.c: the last lines of output that found the log full. */
    struct build_line *tail[LOG_TAIL_LINES];
    uint64_t dropped_lines;
};

void builds_load(task_fn done);

/* Those that have not ended, by id, oldest first. */
const struct map *builds_open(void);

/* NULL if there is none. */
struct build *build_find(const char *id);

/* Of all that are known, by id. */
const struct map *builds_of(const char *tenant);

struct build *build_add(const struct build_record *record);

/* Saves a changed copy of its record, or the record itself. */
void build_save(struct build *build, const struct build_record *record);

/* Takes the plan, and saves it without the registries' credentials. */
void build_queue(struct build *build, struct build_plan *plan);

/* It must have no run. `err` is NULL for success. Older builds may be freed. */
void build_end(struct build *build, const struct error *err);

bool build_starts_from(const struct build *build, const char *digest);

/* What it takes of a host and of its tenant's quota. */
struct sandbox_spec build_needs(const struct build_record *record);

void builds_forget_old(void);
