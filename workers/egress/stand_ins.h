/* The addresses that a guest is given in place of real ones. Each only selects a name.
 *
 * A stand-in is a hash of its name, in 240.0.0.0/5, so that it is the same on every host and in
 * every fork. A name whose hash is taken gets the next free address. A table leads back from
 * address to name: it is kept in the journal, and its newest part travels with a snapshot. Where
 * the table has lost an address, a policy's exact names are hashed again, and an SNI or Host still
 * selects any other. Addresses are in host order, and names in lower case. */
#pragma once

#include "common/core/map.h"
#include "journal.h"

struct stand_ins {
    struct journal *journal;
    struct map by_address;
    struct stand_in **ring; /* of JOURNAL_STAND_INS, once there is one */
    size_t added;
};

bool stand_in_is_in_range(uint32_t address);

/* Loads the table from the journal, which it borrows. */
void stand_ins_open(struct stand_ins *table, struct journal *journal);
void stand_ins_close(struct stand_ins *table);

uint32_t stand_ins_assign(struct stand_ins *table, const char *name);

/* The name, borrowed, or NULL. */
const char *stand_ins_find(const struct stand_ins *table, const struct egress_binding *binding,
                           uint32_t address);

/* Takes in those from a snapshot. */
void stand_ins_import(struct stand_ins *table, const struct stand_in_list *list);

/* Fills `newest` with up to STAND_INS_CARRIED_MAX, whose names are borrowed, and counts them. */
size_t stand_ins_export(const struct stand_ins *table, struct stand_in *newest);
