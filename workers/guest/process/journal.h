/* A process's recent output. It does no I/O, and reads no clock.
 *
 * Output is addressed by its byte offset over stdout and stderr together, and is kept as numbered
 * records of at most STREAM_CHUNK. Small writes join the newest record until a reader has seen it;
 * after that the record never changes, so every reader gets the same number for the same bytes.
 *
 * The oldest records go when a journal outgrows JOURNAL_HISTORY, or all of them their budget. A
 * hold protects what one reader has yet to see, and asks the writer to stop instead. */
#pragma once

#include "common/core/list.h"
#include "common/stream/stream.h"

enum {
    /* A client that resumes is behind by whatever lay in the buffers on the way to it. */
    JOURNAL_HISTORY = 8 * MIB,
    /* A writer that is this far ahead of a hold stops. */
    JOURNAL_LEAD = 4 * STREAM_CHUNK,
};

/* Memory that several journals share. */
struct journal_budget {
    size_t limit;
    size_t used;
    TAILQ_HEAD(, journal) journals;
};

struct journal {
    struct journal_budget *budget;
    TAILQ_ENTRY(journal) link;
    struct buffer records;
    uint64_t first_sequence;
    uint64_t start; /* the offset of the oldest byte kept */
    uint64_t end;
    size_t cost;
    bool newest_is_open;
    bool finished;
    bool held;
    uint64_t hold; /* if held: the first offset that must be kept */
};

/* A record, or the rest of one. Its bytes last until any journal of the budget next changes. */
struct journal_piece {
    enum part_kind kind;
    struct bytes bytes;
};

void journal_budget_init(struct journal_budget *budget, size_t limit);

void journal_init(struct journal *journal, struct journal_budget *budget);
void journal_destroy(struct journal *journal);

/* Adds 1 to STREAM_CHUNK bytes. The second form takes a block from malloc instead of copying. */
void journal_append(struct journal *journal, enum part_kind kind, struct bytes bytes);
void journal_adopt(struct journal *journal, enum part_kind kind, uint8_t *block, size_t size);

/* No more will be written. Finished journals are the first to give way to the budget. */
void journal_finish(struct journal *journal);

/* Drops every record. Offsets and numbers keep their meaning. */
void journal_clear(struct journal *journal);

void journal_hold(struct journal *journal, uint64_t offset);
void journal_release(struct journal *journal);

/* Whether the writer should wait for the hold to move. */
bool journal_is_full(const struct journal *journal);

/* False while holds keep more than the budget allows. Writers should then add little at a time. */
bool journal_is_within_budget(const struct journal *journal);

/* Where a reader that has `offset` bytes goes on. If that is not in the journal, it is the oldest
 * byte kept, marked as a gap. */
struct output_position journal_seek(struct journal *journal, uint64_t offset);

/* Gives the piece at `position`, which must not lie before journal->start, and moves past it.
 * Returns false at the end. */
bool journal_read(struct journal *journal, struct output_position *position,
                  struct journal_piece *piece);
