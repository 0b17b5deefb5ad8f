/* What must outlast the daemon, in one file for each sandbox: its log and its stand-ins.
 *
 *   header | a ring of stand-ins | a ring of log entries
 *
 * Each ring has slots of one size, which hold a length and an encoded message. Writes go only as
 * far as the page cache, and one that fails loses that record and nothing else. */
#pragma once

#include "schemas/messages.h"

enum {
    JOURNAL_STAND_INS = 2048,
    JOURNAL_ENTRIES = 2048,
};

struct journal_header {
    char magic[4];
    uint32_t format;
    uint64_t stand_ins; /* how many were ever written */
    uint64_t entries;
};

struct journal {
    int fd;
    struct journal_header header;
};

/* Takes `fd`, even on failure. */
bool journal_open(struct journal *journal, int fd, struct error *err);
void journal_close(struct journal *journal);

/* Numbers the entry, and makes its text printable and short enough. */
void journal_log(struct journal *journal, const struct egress_entry *entry);

/* For free(). */
struct egress_log_page *journal_read_log(const struct journal *journal,
                                         const struct egress_log_query *query);

/* It takes the place of the one that is JOURNAL_STAND_INS older. */
void journal_add_stand_in(struct journal *journal, const struct stand_in *stand_in);

/* For free(), or NULL. The newest has the age 0. */
struct stand_in *journal_read_stand_in(const struct journal *journal, uint64_t age);
