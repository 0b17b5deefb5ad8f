/* What a sandbox's record says, and lists of a tenant's sandboxes. */
#pragma once

#include <jansson.h>

#include "records.h"
#include "schemas/messages.h"

#define SANDBOX_ID_PREFIX "sbx_"
#define OPERATION_ID_PREFIX "op_"

/* Whether it runs or is on its way there. If not, fails with ERR_NOT_RUNNING. */
bool sandbox_check_usable(const struct sandbox_record *sandbox, struct error *err);

/* Whether it is paused or suspended, or about to be. */
bool sandbox_is_asleep(const struct sandbox_record *sandbox);

#define STATE_BIT(state) (UINT64_C(1) << (state))

/* A zero field selects everything. */
struct sandbox_filter {
    uint64_t states;           /* STATE_BITs */
    const char *template_name; /* the template's name, or the reference that the create gave */
    const char *name;
    json_t *metadata; /* an object of strings, which also match numbers and booleans so spelled */
    uint64_t created_since;
    bool hides_moves; /* a sandbox on its way to another host counts as running */
    bool with_jobs;   /* otherwise the sandboxes of jobs are left out */
};

bool sandbox_matches(const struct sandbox_record *sandbox, const struct sandbox_filter *filter);

struct sandbox_query {
    const char *tenant;
    struct sandbox_filter filter;
    bool oldest_first;
    const char *after_id; /* where the page before ended, or NULL */
    size_t limit;
    void (*on_sandbox)(void *context, const struct sandbox_record *sandbox);
    /* `next_after_id` is NULL at the end of the list. A page may be short before that. */
    void (*on_end)(void *context, const char *next_after_id, const struct error *err);
    void *context;
};

/* Reads one page. The query is copied, and what it points to is borrowed until on_end. */
void sandbox_list(const struct sandbox_query *query);
