/* A sandbox's lifecycle, as one table. Pure: no I/O, and no clock but the one passed in. */
#pragma once

#include "schemas/calls.h"

enum verdict {
    VERDICT_REFUSE,
    VERDICT_ALREADY, /* it is in the state asked for */
    VERDICT_RECORD,  /* only the record changes, to `after` */
    VERDICT_ORDER,   /* the worker must act */
};

struct transition {
    enum verdict verdict;
    enum call order;
    enum sandbox_state during;
    enum sandbox_state after;
    enum sandbox_state on_failure; /* 0: the state that it was in before */
    bool continues;                /* the action takes another step from `after` */
};

/* What an action does in a state. The state `during` a transition leads into that transition again,
 * so a broker that takes over needs no other way to carry on. */
struct transition lifecycle_step(enum sandbox_state state, enum sandbox_action action,
                                 bool changes_deadline);

bool lifecycle_has_ended(enum sandbox_state state);

/* Whether a sandbox in this state is only a snapshot. */
bool lifecycle_is_stored(enum sandbox_state state);

/* Whether a sandbox in this state takes up room on its host. */
bool lifecycle_occupies_host(enum sandbox_state state);

/* Whether a sandbox stays in this state until something happens to it. */
bool lifecycle_is_lasting(enum sandbox_state state);

/* Whether a worker's report is news to the record, and may change it. */
bool lifecycle_accepts(const struct sandbox_record *record, const struct sandbox_status *status);

/* What became of a listed sandbox that its worker does not have. The texts are static. */
struct sandbox_status lifecycle_missing(const struct sandbox_record *record, uint64_t now);
