/* Gateways' calls to list, tag and delete templates. */
#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "nodes.h"
#include "registry.h"
#include "reservations.h"
#include "rules/versions.h"
#include "store/store.h"
#include "templates.h"

/* Each host builds its own, so a stock template has a version for each digest and VMM. */
struct stock {
    struct template_record record;
    struct template_version versions[TEMPLATE_VERSIONS_MAX];
};

static void add_offer(struct map *stocks, const struct template_info *offer, const char *vmm)
{
    struct stock *stock = map_get(stocks, offer->name);
    if (stock == NULL) {
        stock = NEW(struct stock);
        stock->record =
            (struct template_record){.name = offer->name, .versions = {stock->versions}};
        map_put(stocks, offer->name, stock);
    }
    size_t *count = &stock->record.versions.count;
    for (size_t i = 0; i < *count; i++) {
        if (text_equal(stock->versions[i].digest, offer->digest) &&
            text_equal(stock->versions[i].vmm, vmm)) {
            return;
        }
    }
    if (*count < TEMPLATE_VERSIONS_MAX) {
        stock->versions[(*count)++] = (struct template_version){
            .digest = offer->digest,
            .vcpus = VCPUS_DEFAULT,
            .memory_mib = MEMORY_MIB_DEFAULT,
            .vmm = vmm,
        };
    }
}

static struct map gather_stock(void)
{
    struct map stocks = {0};
    for (size_t i = 0; i < node_count(); i++) {
        const struct node_info *info = node_at(i)->host.info;
        for (size_t j = 0; j < info->templates.count; j++) {
            add_offer(&stocks, &info->templates.items[j], info->vmm);
        }
    }
    return stocks;
}

static bool matches(const struct template_record *record, const struct template_query *query)
{
    return (text_is_empty(query->name) || text_equal(query->name, record->name)) &&
           strcmp(record->name, query->after_name) > 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct template_record *)left)->name,
                  ((const struct template_record *)right)->name);
}

void templates_serve_find(struct bus_exchange *exchange, const void *request)
{
    const struct template_query *query = request;
    const struct map *built = registry_of(query->tenant);
    struct map stocks = gather_stock();
    AUTO_FREE struct template_record *found =
        NEW_ARRAY(struct template_record, map_count(built) + map_count(&stocks));
    size_t count = 0;
    MAP_FOREACH(const struct template_record, record, built) {
        if (matches(record, query)) {
            found[count++] = *record;
        }
    }
    MAP_FOREACH(const struct stock, stock, &stocks) {
        if (matches(&stock->record, query) && map_get(built, stock->record.name) == NULL) {
            found[count++] = stock->record;
        }
    }
    qsort(found, count, sizeof(*found), by_name);
    size_t limit = MIN(query->limit, TEMPLATE_PAGE_MAX);
    struct template_page page = {{found, MIN(count, limit)}, count > limit};
    store_answer(exchange, template_page_type(), &page);
    MAP_FOREACH(struct stock, stock, &stocks) {
        free(stock);
    }
    map_clear(&stocks);
}

/* Answers the call if there is none. */
static const struct template_record *find_own(struct bus_exchange *exchange, const char *tenant,
                                              const char *reference)
{
    struct error err;
    const struct template_record *record = registry_find(tenant, reference, &err);
    if (record == NULL && registry_is_stock(reference)) {
        error_set(&err, ERR_FORBIDDEN, "`%s` is a stock template, which cannot be changed",
                  reference);
    }
    if (record == NULL) {
        bus_answer(exchange, NULL, &err);
    }
    return record;
}

void templates_serve_delete(struct bus_exchange *exchange, const void *request)
{
    const struct template_query *query = request;
    const struct template_record *record = find_own(exchange, query->tenant, query->name);
    if (record != NULL) {
        AUTO_FREE struct template_record *shown = MESSAGE_COPY(template_record, record);
        registry_erase(record);
        reservations_drop_orphans(query->tenant);
        store_answer(exchange, template_record_type(), shown);
    }
}

static void save_and_answer(struct bus_exchange *exchange, struct template_record *changed,
                            const struct error *err)
{
    if (changed == NULL) {
        bus_answer(exchange, NULL, err);
        return;
    }
    registry_put(changed);
    reservations_drop_orphans(changed->tenant);
    store_answer(exchange, template_record_type(), changed);
}

void templates_serve_tag(struct bus_exchange *exchange, const void *request)
{
    const struct tag_request *wish = request;
    const struct template_record *record = find_own(exchange, wish->tenant, wish->reference);
    if (record == NULL) {
        return;
    }
    struct error err;
    const struct template_version *version = versions_find(record, wish->reference, &err);
    struct template_record *changed =
        version == NULL ? NULL : versions_tag(record, version, wish->tags, clock_unix_ms(), &err);
    save_and_answer(exchange, changed, &err);
}

void templates_serve_untag(struct bus_exchange *exchange, const void *request)
{
    const struct tag_request *wish = request;
    const struct template_record *record = find_own(exchange, wish->tenant, wish->reference);
    struct error err;
    if (record != NULL) {
        save_and_answer(exchange, versions_untag(record, wish->tags, clock_unix_ms(), &err), &err);
    }
}
