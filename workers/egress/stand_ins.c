#include "stand_ins.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/policy/policy.h"

#define RANGE_START 0xf0000000U
#define RANGE_MASK 0x07ffffffU

struct key {
    char text[sizeof("ffffffff")];
};

static struct key key_of(uint32_t address)
{
    struct key key;
    snprintf(key.text, sizeof(key.text), "%x", address);
    return key;
}

/* FNV-1a. Sleeping guests remember its results, so it never changes. */
static uint32_t derive(const char *name)
{
    uint32_t hash = 0x811c9dc5U;
    for (; *name != '\0'; name++) {
        hash = (hash ^ (uint32_t)tolower((unsigned char)*name)) * 0x01000193U;
    }
    return RANGE_START | (hash & RANGE_MASK);
}

bool stand_in_is_in_range(uint32_t address)
{
    return (address & ~RANGE_MASK) == RANGE_START;
}

static const struct stand_in *entry_at(const struct stand_ins *table, uint32_t address)
{
    return map_get(&table->by_address, key_of(address).text);
}

/* Takes the entry, in place of the oldest. */
static void remember(struct stand_ins *table, struct stand_in *entry)
{
    if (table->ring == NULL) {
        table->ring = NEW_ARRAY(struct stand_in *, JOURNAL_STAND_INS);
    }
    struct stand_in **slot = &table->ring[table->added++ % JOURNAL_STAND_INS];
    if (*slot != NULL && entry_at(table, (uint32_t)(*slot)->address) == *slot) {
        map_remove(&table->by_address, key_of((uint32_t)(*slot)->address).text);
    }
    free(*slot);
    *slot = entry;
    map_put(&table->by_address, key_of((uint32_t)entry->address).text, entry);
}

static void add(struct stand_ins *table, const struct stand_in *entry)
{
    remember(table, MESSAGE_COPY(stand_in, entry));
    journal_add_stand_in(table->journal, entry);
}

void stand_ins_open(struct stand_ins *table, struct journal *journal)
{
    *table = (struct stand_ins){.journal = journal};
    for (uint64_t age = JOURNAL_STAND_INS; age-- > 0;) {
        struct stand_in *entry = journal_read_stand_in(journal, age);
        if (entry != NULL) {
            remember(table, entry);
        }
    }
}

void stand_ins_close(struct stand_ins *table)
{
    for (size_t i = 0; i < MIN(table->added, JOURNAL_STAND_INS); i++) {
        free(table->ring[i]);
    }
    free(table->ring);
    map_clear(&table->by_address);
}

uint32_t stand_ins_assign(struct stand_ins *table, const char *name)
{
    uint32_t address = derive(name);
    for (const struct stand_in *entry; (entry = entry_at(table, address)) != NULL;) {
        if (text_equal(entry->name, name)) {
            return address;
        }
        address = RANGE_START | ((address + 1) & RANGE_MASK);
    }
    add(table, &(struct stand_in){name, address});
    return address;
}

static const char *find_in_rules(const struct egress_rule_list *rules, uint32_t address)
{
    for (size_t i = 0; i < rules->count; i++) {
        const char *host = rules->items[i].host;
        if (derive(host) == address && policy_host_kind(host) == HOST_NAME) {
            return host;
        }
    }
    return NULL;
}

const char *stand_ins_find(const struct stand_ins *table, const struct egress_binding *binding,
                           uint32_t address)
{
    if (!stand_in_is_in_range(address)) {
        return NULL;
    }
    const struct stand_in *entry = entry_at(table, address);
    const char *name = entry != NULL ? entry->name : find_in_rules(&binding->policy.rules, address);
    for (size_t i = 0; name == NULL && i < binding->ceilings.count; i++) {
        name = find_in_rules(&binding->ceilings.items[i].rules, address);
    }
    return name;
}

void stand_ins_import(struct stand_ins *table, const struct stand_in_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (entry_at(table, (uint32_t)list->items[i].address) == NULL) {
            add(table, &list->items[i]);
        }
    }
}

size_t stand_ins_export(const struct stand_ins *table, struct stand_in *newest)
{
    size_t count = MIN(table->added, STAND_INS_CARRIED_MAX);
    for (size_t i = 0; i < count; i++) {
        newest[i] = *table->ring[(table->added - count + i) % JOURNAL_STAND_INS];
    }
    return count;
}
