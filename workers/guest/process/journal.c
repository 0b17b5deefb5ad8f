#include "journal.h"

#include <assert.h>
#include <string.h>

#include "common/core/memory.h"

enum {
    /* A record's slot and its block's header, so that many tiny writes cannot evade the limits. */
    RECORD_OVERHEAD = 96,
};

struct record {
    uint64_t offset;
    uint8_t *data;
    uint32_t size;
    enum part_kind kind;
};

static size_t record_count(const struct journal *journal)
{
    return journal->records.size / sizeof(struct record);
}

static struct record *record_at(const struct journal *journal, size_t index)
{
    return (struct record *)journal->records.data + index;
}

void journal_budget_init(struct journal_budget *budget, size_t limit)
{
    *budget = (struct journal_budget){.limit = limit};
    TAILQ_INIT(&budget->journals);
}

void journal_init(struct journal *journal, struct journal_budget *budget)
{
    *journal = (struct journal){.budget = budget, .first_sequence = 1};
    TAILQ_INSERT_TAIL(&budget->journals, journal, link);
}

static void drop_oldest(struct journal *journal)
{
    struct record *oldest = record_at(journal, 0);
    journal->cost -= oldest->size + RECORD_OVERHEAD;
    journal->budget->used -= oldest->size + RECORD_OVERHEAD;
    journal->start += oldest->size;
    journal->first_sequence++;
    free(oldest->data);
    buffer_consume(&journal->records, sizeof(struct record));
    if (record_count(journal) == 0) {
        journal->newest_is_open = false;
        buffer_free(&journal->records);
    }
}

void journal_clear(struct journal *journal)
{
    while (record_count(journal) > 0) {
        drop_oldest(journal);
    }
}

void journal_destroy(struct journal *journal)
{
    journal_clear(journal);
    TAILQ_REMOVE(&journal->budget->journals, journal, link);
}

/* The record that `writer` has just added is spared, so that readers who keep up miss nothing. */
static bool can_drop(const struct journal *journal, const struct journal *writer)
{
    if (record_count(journal) <= (journal == writer ? 1 : 0)) {
        return false;
    }
    return !journal->held || journal->start + record_at(journal, 0)->size <= journal->hold;
}

/* The oldest finished journal, or else the largest. */
static struct journal *choose_victim(const struct journal *writer)
{
    struct journal *largest = NULL;
    struct journal *journal = NULL;
    TAILQ_FOREACH(journal, &writer->budget->journals, link) {
        if (!can_drop(journal, writer)) {
            continue;
        }
        if (journal->finished) {
            return journal;
        }
        if (largest == NULL || journal->cost > largest->cost) {
            largest = journal;
        }
    }
    return largest;
}

static void account(struct journal *journal, size_t size, size_t overhead)
{
    struct journal_budget *budget = journal->budget;
    journal->end += size;
    journal->cost += size + overhead;
    budget->used += size + overhead;
    while (journal->cost > JOURNAL_HISTORY && can_drop(journal, journal)) {
        drop_oldest(journal);
    }
    struct journal *victim = NULL;
    while (budget->used > budget->limit && (victim = choose_victim(journal)) != NULL) {
        drop_oldest(victim);
    }
}

void journal_adopt(struct journal *journal, enum part_kind kind, uint8_t *block, size_t size)
{
    assert(size > 0 && size <= STREAM_CHUNK);
    struct record record = {journal->end, memory_resize(block, size), (uint32_t)size, kind};
    buffer_append(&journal->records, BYTES_OF(&record, sizeof(record)));
    journal->newest_is_open = true;
    account(journal, size, RECORD_OVERHEAD);
}

void journal_append(struct journal *journal, enum part_kind kind, struct bytes bytes)
{
    struct record *newest =
        journal->newest_is_open ? record_at(journal, record_count(journal) - 1) : NULL;
    if (newest == NULL || newest->kind != kind || newest->size + bytes.size > STREAM_CHUNK) {
        uint8_t *block = memory_resize(NULL, bytes.size);
        memcpy(block, bytes.data, bytes.size);
        journal_adopt(journal, kind, block, bytes.size);
        return;
    }
    newest->data = memory_resize(newest->data, newest->size + bytes.size);
    memcpy(newest->data + newest->size, bytes.data, bytes.size);
    newest->size += (uint32_t)bytes.size;
    account(journal, bytes.size, 0);
}

void journal_finish(struct journal *journal)
{
    journal->finished = true;
}

void journal_hold(struct journal *journal, uint64_t offset)
{
    journal->held = true;
    journal->hold = offset;
}

void journal_release(struct journal *journal)
{
    journal->held = false;
}

bool journal_is_within_budget(const struct journal *journal)
{
    return journal->budget->used <= journal->budget->limit;
}

bool journal_is_full(const struct journal *journal)
{
    if (!journal->held || journal->hold == journal->end) {
        return false;
    }
    return journal->end - journal->hold >= JOURNAL_LEAD || !journal_is_within_budget(journal);
}

/* The index of the record that holds `offset`, or the count of records for the end. */
static size_t find_record(const struct journal *journal, uint64_t offset)
{
    size_t low = 0;
    size_t high = record_count(journal);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct record *record = record_at(journal, middle);
        if (offset < record->offset + record->size) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

struct output_position journal_seek(struct journal *journal, uint64_t offset)
{
    if (offset < journal->start || offset > journal->end) {
        return (struct output_position){journal->start, journal->first_sequence, .gap = true};
    }
    if (offset == journal->end) {
        journal->newest_is_open = false;
    }
    return (struct output_position){offset, journal->first_sequence + find_record(journal, offset),
                                    .gap = false};
}

bool journal_read(struct journal *journal, struct output_position *position,
                  struct journal_piece *piece)
{
    assert(position->offset >= journal->start);
    if (position->offset == journal->end) {
        return false;
    }
    const struct record *record = record_at(journal, position->sequence - journal->first_sequence);
    piece->kind = record->kind;
    piece->bytes =
        bytes_after(BYTES_OF(record->data, record->size), position->offset - record->offset);
    position->offset += piece->bytes.size;
    position->sequence++;
    if (position->offset == journal->end) {
        journal->newest_is_open = false;
    }
    return true;
}
