#include "journal.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/metrics/metrics.h"

enum {
    FORMAT = 1,
    STAND_IN_SLOT = 288,
    ENTRY_SLOT = 1408,
};

struct ring {
    size_t start;
    size_t slot_size;
    size_t slot_count;
};

static const struct journal_header fresh = {.magic = {'W', 'R', 'N', 'E'}, .format = FORMAT};
static const struct ring stand_ins = {sizeof(fresh), STAND_IN_SLOT, JOURNAL_STAND_INS};
static const struct ring entries = {sizeof(fresh) + STAND_IN_SLOT * JOURNAL_STAND_INS, ENTRY_SLOT,
                                    JOURNAL_ENTRIES};

bool journal_open(struct journal *journal, int fd, struct error *err)
{
    struct journal_header *header = &journal->header;
    journal->fd = fd;
    if (pread(fd, header, sizeof(*header), 0) != sizeof(*header) ||
        memcmp(header->magic, fresh.magic, sizeof(fresh.magic)) != 0) {
        *header = fresh;
    }
    if (header->format > FORMAT) {
        journal_close(journal);
        return error_set(err, ERR_UNSUPPORTED,
                         "its egress log has the format %u of a newer release", header->format);
    }
    return true;
}

void journal_close(struct journal *journal)
{
    close(descriptor_take(&journal->fd));
}

static off_t offset_of(const struct ring *ring, uint64_t index)
{
    return (off_t)(ring->start + index % ring->slot_count * ring->slot_size);
}

static bool append(struct journal *journal, const struct ring *ring, uint64_t *count,
                   const struct message_type *type, const void *message)
{
    uint16_t size = 0;
    AUTO_BUFFER slot = {0};
    buffer_append(&slot, BYTES_OF(&size, sizeof(size)));
    message_encode(type, message, &slot);
    size = (uint16_t)(slot.size - sizeof(size));
    memcpy(slot.data, &size, sizeof(size));
    off_t offset = offset_of(ring, (*count)++);
    return slot.size <= ring->slot_size && pwrite(journal->fd, slot.data, slot.size, offset) > 0 &&
           pwrite(journal->fd, &journal->header, sizeof(journal->header), 0) > 0;
}

static void *read_slot(const struct journal *journal, const struct ring *ring, uint64_t index,
                       const struct message_type *type)
{
    uint8_t slot[ENTRY_SLOT] = {0};
    uint16_t size;
    ssize_t got = pread(journal->fd, slot, ring->slot_size, offset_of(ring, index));
    memcpy(&size, slot, sizeof(size));
    if (got < (ssize_t)(sizeof(size) + size)) {
        return NULL;
    }
    struct error ignored;
    return message_decode(type, BYTES_OF(slot + sizeof(size), size), &ignored);
}

static const char *printable(const char *text, char *space, size_t capacity)
{
    text_store(space, capacity, text != NULL ? text : "");
    for (char *each = space; *each != '\0'; each++) {
        if (*each < ' ' || *each > '~') {
            *each = '?';
        }
    }
    return space;
}

void journal_log(struct journal *journal, const struct egress_entry *entry)
{
    char name[HOST_NAME_SIZE_MAX + 1];
    char request[EGRESS_LOG_TEXT_MAX + 1];
    char rule[LABEL_MAX + 1];
    char reason[EGRESS_LOG_TEXT_MAX + 1];
    struct egress_entry kept = *entry;
    kept.sequence = journal->header.entries + 1;
    kept.began_at = entry->began_at != 0 ? entry->began_at : clock_unix_ms();
    kept.name = printable(entry->name, name, sizeof(name));
    kept.request = printable(entry->request, request, sizeof(request));
    kept.rule = printable(entry->rule, rule, sizeof(rule));
    kept.reason = printable(entry->reason, reason, sizeof(reason));
    METRIC_ADD(
        warren_egress_verdicts_total, .value = 1,
        .labels = {egress_protocol_name(entry->protocol), entry->allowed ? "allowed" : "denied"});
    append(journal, &entries, &journal->header.entries, egress_entry_type(), &kept);
}

struct egress_log_page *journal_read_log(const struct journal *journal,
                                         const struct egress_log_query *query)
{
    uint64_t count = journal->header.entries;
    uint64_t index = MAX(query->after, count - MIN(count, JOURNAL_ENTRIES));
    size_t limit = query->limit == 0 ? EGRESS_LOG_PAGE_MAX : MIN(query->limit, EGRESS_LOG_PAGE_MAX);
    AUTO_FREE struct egress_entry *items = NEW_ARRAY(struct egress_entry, limit);
    void *decoded[EGRESS_LOG_PAGE_MAX];
    struct egress_log_page page = {.entries.items = items, .dropped = index - query->after};
    for (; index < count && page.entries.count < limit; index++) {
        struct egress_entry *entry = read_slot(journal, &entries, index, egress_entry_type());
        if (entry == NULL || entry->sequence != index + 1) {
            free(entry);
            page.dropped++;
            continue;
        }
        decoded[page.entries.count] = entry;
        items[page.entries.count++] = *entry;
    }
    page.more = index < count;
    struct egress_log_page *copy = MESSAGE_COPY(egress_log_page, &page);
    for (size_t i = 0; i < page.entries.count; i++) {
        free(decoded[i]);
    }
    return copy;
}

void journal_add_stand_in(struct journal *journal, const struct stand_in *stand_in)
{
    append(journal, &stand_ins, &journal->header.stand_ins, stand_in_type(), stand_in);
}

struct stand_in *journal_read_stand_in(const struct journal *journal, uint64_t age)
{
    uint64_t count = journal->header.stand_ins;
    if (age >= MIN(count, JOURNAL_STAND_INS)) {
        return NULL;
    }
    return read_slot(journal, &stand_ins, count - 1 - age, stand_in_type());
}
