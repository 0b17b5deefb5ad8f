#include "placement.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/core/text.h"

enum {
    /* How many hosts with room are compared: if one of them is warm, and at the most. */
    SAMPLE_IF_WARM = 16,
    SAMPLE_MAX = 64,
    /* Room is measured in thousandths. */
    ALL_ROOM = 1000,
    /* A host that has a built template wins, unless it is much fuller. A warm one always does. */
    FETCHED_BONUS = ALL_ROOM / 2,
    WARM_BONUS = 2 * ALL_ROOM,
};

/* In the order of the checks. The furthest that any host got explains a refusal. */
enum fit {
    FIT_NO_HOST,
    FIT_NO_TEMPLATE,
    FIT_NO_LABELS,
    FIT_TOO_SMALL,
    FIT_CLOSED,
    FIT_FULL,
    FIT_YES,
};

static bool has_label(const struct node_info *info, const struct variable *wanted)
{
    for (size_t i = 0; i < info->labels.count; i++) {
        const struct variable *label = &info->labels.items[i];
        if (text_equal(label->name, wanted->name)) {
            return text_equal(label->value, wanted->value);
        }
    }
    return false;
}

static enum fit fit_of(const struct host *host, const struct sandbox_spec *spec)
{
    const struct node_info *info = host->info;
    for (size_t i = 0; i < spec->node_labels.count; i++) {
        if (!has_label(info, &spec->node_labels.items[i])) {
            return FIT_NO_LABELS;
        }
    }
    if (spec->memory_mib > info->memory_mib || spec->vcpus > info->vcpus) {
        return FIT_TOO_SMALL;
    }
    if (!host->takes_work) {
        return FIT_CLOSED;
    }
    if (host->sandboxes >= info->max_sandboxes ||
        host->used_memory_mib + spec->memory_mib > info->memory_mib ||
        host->used_vcpus + spec->vcpus > info->vcpus) {
        return FIT_FULL;
    }
    return FIT_YES;
}

static uint64_t share_left(uint64_t used, uint64_t capacity)
{
    return used >= capacity ? 0 : (capacity - used) * ALL_ROOM / capacity;
}

/* By its scarcest resource. Disks are sparse, so a host short of a whole one only ranks lower. */
static uint64_t room_of(const struct host *host, const struct sandbox_spec *spec)
{
    uint64_t memory = share_left(host->used_memory_mib, host->info->memory_mib);
    uint64_t vcpus = share_left(host->used_vcpus, host->info->vcpus);
    uint64_t slots = share_left(host->sandboxes, host->info->max_sandboxes);
    uint64_t room = MIN(memory, MIN(vcpus, slots));
    bool short_of_disk = host->free_disk_mib < spec->disk_mib;
    return short_of_disk ? room * host->free_disk_mib / spec->disk_mib : room;
}

/* A host without a network is the last choice for a sandbox with a policy, and will say why. */
static uint64_t score_of(const struct host *host, const struct sandbox_spec *spec, uint64_t bonus)
{
    if (spec->network.dialect != 0 && !host->info->has_network) {
        return 0;
    }
    return room_of(host, spec) + bonus;
}

static bool explain(enum fit fit, const struct sandbox_spec *spec,
                    const struct template_choice *template, struct error *err)
{
    bool is_stock =
        text_equal(template->name, STOCK_TEMPLATE) && template->digest_prefix[0] == '\0';
    if (fit <= FIT_NO_TEMPLATE && !is_stock) {
        return error_set(err, ERR_NO_TEMPLATE, "there is no template `%s`; the stock one is `%s`",
                         spec->template_reference, STOCK_TEMPLATE);
    }
    if (fit == FIT_NO_TEMPLATE && !text_is_empty(spec->built_digest)) {
        return error_set(err, ERR_NO_CAPACITY, "no host runs built templates: upgrade the workers");
    }
    switch (fit) {
    case FIT_NO_LABELS:
        return error_set(err, ERR_NO_CAPACITY, "no host has all the labels that were asked for");
    case FIT_TOO_SMALL:
        return error_invalid(err, "resources",
                             "no host is large enough for %" PRIu64 " vCPUs and %" PRIu64 " MiB",
                             spec->vcpus, spec->memory_mib);
    case FIT_FULL:
        return error_set(err, ERR_NO_CAPACITY,
                         "the hosts are full: none has room for %" PRIu64 " vCPUs and %" PRIu64
                         " MiB more",
                         spec->vcpus, spec->memory_mib);
    default:
        return error_set(err, ERR_NO_CAPACITY,
                         "no host takes work: each is away, cordoned, or low on disk or memory");
    }
}

/* FNV-1a. */
static uint32_t hash_of(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text != '\0'; text++) {
        hash = (hash ^ (uint8_t)*text) * 16777619U;
    }
    return hash;
}

static bool remembers(const struct host *host, const char *built_digest)
{
    uint32_t hash = text_is_empty(built_digest) ? 0 : hash_of(built_digest);
    for (size_t i = 0; i < MIN(host->recent_count, HOST_RECENT_MAX); i++) {
        if (host->recent[i] == hash) {
            return true;
        }
    }
    return false;
}

void host_remember(struct host *host, const char *built_digest)
{
    if (!text_is_empty(built_digest) && !remembers(host, built_digest)) {
        host->recent[host->recent_count++ % HOST_RECENT_MAX] = hash_of(built_digest);
    }
}

/* A built template runs with the kernel and the agent of the stock one. */
static bool read_choice(const struct sandbox_spec *spec, struct template_choice *template,
                        struct error *err)
{
    bool is_built = !text_is_empty(spec->built_digest);
    return template_parse(is_built ? STOCK_TEMPLATE : spec->template_reference, template, err);
}

/* Its name is NULL for a built template, and its digest too if the host cannot run it. */
static struct template_info offer_of(const struct host *host, const struct sandbox_spec *spec,
                                     const struct template_choice *template)
{
    const struct template_info *stock = template_on_host(template, host->info);
    if (stock != NULL && text_is_empty(spec->built_digest)) {
        return *stock;
    }
    bool runs_it = stock != NULL && host->info->runs_built;
    return (struct template_info){.digest = runs_it ? spec->built_digest : NULL};
}

bool placement_shape_on(const struct host *host, const struct sandbox_spec *spec,
                        struct shape *shape)
{
    struct template_choice template;
    struct error err;
    bool is_known = read_choice(spec, &template, &err);
    *shape = (struct shape){offer_of(host, spec, &template).digest, spec->vcpus, spec->memory_mib};
    return is_known && shape->template_digest != NULL;
}

static bool keeps_pool(const struct host *host, const struct sandbox_spec *spec,
                       struct shape *shape)
{
    return fit_of(host, spec) >= FIT_FULL && placement_shape_on(host, spec, shape);
}

void placement_spread(struct host *const *hosts, size_t count, const struct sandbox_spec *spec,
                      uint64_t size)
{
    struct shape shape;
    uint64_t keepers = 0;
    for (size_t i = 0; i < count; i++) {
        keepers += keeps_pool(hosts[i], spec, &shape) ? 1 : 0;
    }
    /* Each pool begins at a host of its own, so that small ones do not all land on the first. */
    size_t first = hash_of(spec->template_reference);
    for (size_t step = 0; step < count && size > 0 && keepers > 0; step++) {
        struct host *host = hosts[(first + step) % count];
        if (keeps_pool(host, spec, &shape)) {
            uint64_t share = howmany(size, keepers);
            size -= pools_reserve(&host->pools, &shape, share) ? share : 0;
            keepers--;
        }
    }
}

static bool choose_among(struct host *const *hosts, size_t count, size_t turn, const char *vmm,
                         const struct sandbox_spec *spec, struct placement *placement,
                         struct error *err)
{
    struct template_choice template;
    if (!read_choice(spec, &template, err)) {
        return false;
    }
    enum fit best_fit = FIT_NO_HOST;
    uint64_t best_score = 0;
    size_t compared = 0;
    for (size_t step = 0; step < count; step++) {
        struct host *host = hosts[(turn + step) % count];
        if (vmm != NULL && !text_equal(host->info->vmm, vmm)) {
            continue;
        }
        struct template_info offer = offer_of(host, spec, &template);
        enum fit fit = offer.digest == NULL ? FIT_NO_TEMPLATE : fit_of(host, spec);
        best_fit = MAX(best_fit, fit);
        if (fit != FIT_YES) {
            continue;
        }
        struct shape shape = {offer.digest, spec->vcpus, spec->memory_mib};
        bool is_warm = pools_ready(&host->pools, &shape) > 0;
        uint64_t bonus =
            (is_warm ? WARM_BONUS : 0) + (remembers(host, spec->built_digest) ? FETCHED_BONUS : 0);
        uint64_t score = score_of(host, spec, bonus);
        if (compared == 0 || score > best_score) {
            best_score = score;
            *placement = (struct placement){host, offer.name, shape};
        }
        if (++compared >= (best_score >= WARM_BONUS ? SAMPLE_IF_WARM : SAMPLE_MAX)) {
            break;
        }
    }
    return compared > 0 || explain(best_fit, spec, &template, err);
}

bool placement_choose(struct host *const *hosts, size_t count, size_t turn,
                      const struct sandbox_spec *spec, struct placement *placement,
                      struct error *err)
{
    return (!text_is_empty(spec->preferred_vmm) &&
            choose_among(hosts, count, turn, spec->preferred_vmm, spec, placement, err)) ||
           choose_among(hosts, count, turn, NULL, spec, placement, err);
}

bool placement_check_possible(struct host *const *hosts, size_t count,
                              const struct sandbox_spec *spec, struct error *err)
{
    struct template_choice template;
    if (!read_choice(spec, &template, err)) {
        return false;
    }
    enum fit best_fit = FIT_NO_HOST;
    for (size_t i = 0; i < count && best_fit < FIT_CLOSED; i++) {
        bool has_template = offer_of(hosts[i], spec, &template).digest != NULL;
        enum fit fit = has_template ? fit_of(hosts[i], spec) : FIT_NO_TEMPLATE;
        best_fit = MAX(best_fit, fit);
    }
    return best_fit >= FIT_CLOSED || explain(best_fit, spec, &template, err);
}

static bool fits_without_jobs(const struct host *host, const struct sandbox_spec *spec)
{
    struct host vacated = {
        .info = host->info,
        .takes_work = host->takes_work,
        .sandboxes = host->sandboxes - host->of_jobs.sandboxes,
        .used_memory_mib = host->used_memory_mib - host->of_jobs.memory_mib,
        .used_vcpus = host->used_vcpus - host->of_jobs.vcpus,
    };
    struct shape shape;
    return fit_of(&vacated, spec) == FIT_YES && placement_shape_on(host, spec, &shape);
}

struct host *placement_await(struct host *const *hosts, size_t count,
                             const struct sandbox_spec *spec)
{
    struct host *best = NULL;
    for (size_t i = 0; i < count; i++) {
        bool has_fewer = best == NULL || hosts[i]->of_jobs.sandboxes < best->of_jobs.sandboxes;
        if (has_fewer && fits_without_jobs(hosts[i], spec)) {
            best = hosts[i];
        }
    }
    return best;
}

static bool holds_copy(const struct host *host, const struct snapshot_record *snapshot)
{
    for (size_t i = 0; i < snapshot->holders.count; i++) {
        if (text_equal(snapshot->holders.items[i], host->info->name)) {
            return true;
        }
    }
    return false;
}

bool placement_reaches(const struct host *host, const struct snapshot_record *snapshot)
{
    return snapshot->durable || holds_copy(host, snapshot);
}

/* `unfit` is one of the hosts that could get the snapshot and not run it, or NULL. */
static bool explain_unrestorable(const struct snapshot_record *snapshot,
                                 const struct node_info *unfit, struct error *err)
{
    const char *id = snapshot->description.id;
    if (unfit == NULL) {
        return error_set(err, ERR_SNAPSHOT_MISSING,
                         "snapshot %s is missing: it never reached the blob store, and no host of "
                         "the cluster has a copy",
                         id);
    }
    const char *taken_with = snapshot->description.taken_with;
    return error_set(err, ERR_SNAPSHOT_INCOMPATIBLE,
                     "snapshot %s is incompatible with every host%s: it needs %s (tag %.12s), and "
                     "%s, for one, has %s %s (%s) on %s (tag %.12s). The tag also covers the VMM's "
                     "build and the CPU's features",
                     id, snapshot->durable ? "" : " that has a copy",
                     text_is_empty(taken_with) ? "another VMM or CPU" : taken_with,
                     snapshot->description.compatibility, unfit->name, unfit->vmm,
                     unfit->vmm_version, unfit->accelerator, unfit->cpu_model,
                     unfit->compatibility);
}

static bool is_compatible(const struct node_info *host, const struct snapshot_description *snapshot)
{
    return snapshot->disk_only || text_equal(snapshot->compatibility, host->compatibility) ||
           (!text_is_empty(host->former_compatibility) &&
            text_equal(snapshot->compatibility, host->former_compatibility));
}

struct host *placement_choose_for(struct host *const *hosts, size_t count,
                                  const struct sandbox_spec *spec,
                                  const struct snapshot_record *snapshot, struct error *err)
{
    const struct snapshot_description *description = &snapshot->description;
    struct host *best = NULL;
    uint64_t best_score = 0;
    enum fit best_fit = FIT_NO_HOST;
    const struct node_info *unfit = NULL;
    for (size_t i = 0; i < count; i++) {
        struct host *host = hosts[i];
        if (!placement_reaches(host, snapshot)) {
            continue;
        }
        if (!is_compatible(host->info, description)) {
            unfit = host->info;
            continue;
        }
        enum fit fit = fit_of(host, spec);
        uint64_t score = score_of(host, spec, holds_copy(host, snapshot) ? ALL_ROOM + 1 : 0);
        best_fit = MAX(best_fit, fit);
        if (fit == FIT_YES && (best == NULL || score > best_score)) {
            best = host;
            best_score = score;
        }
    }
    if (best == NULL && best_fit == FIT_NO_HOST && count > 0) {
        explain_unrestorable(snapshot, unfit, err);
    } else if (best == NULL) {
        explain(best_fit, spec, &(struct template_choice){.name = STOCK_TEMPLATE}, err);
        if (!snapshot->durable) {
            error_wrap(err, "snapshot %s is not durable yet, so it needs its own host",
                       description->id);
        } else if (unfit != NULL) {
            error_wrap(err,
                       "snapshot %s needs its own VMM and CPU, and of the hosts that have them",
                       description->id);
        }
    }
    return best;
}

void host_reserve(struct host *host, const struct sandbox_spec *spec)
{
    host_remember(host, spec->built_digest);
    host->sandboxes++;
    host->used_memory_mib += spec->memory_mib;
    host->used_vcpus += spec->vcpus;
    if (!text_is_empty(spec->job_id)) {
        host->of_jobs.sandboxes++;
        host->of_jobs.memory_mib += spec->memory_mib;
        host->of_jobs.vcpus += spec->vcpus;
    }
}

void host_release(struct host *host, const struct sandbox_spec *spec)
{
    host->sandboxes--;
    host->used_memory_mib -= spec->memory_mib;
    host->used_vcpus -= spec->vcpus;
    if (!text_is_empty(spec->job_id)) {
        host->of_jobs.sandboxes--;
        host->of_jobs.memory_mib -= spec->memory_mib;
        host->of_jobs.vcpus -= spec->vcpus;
    }
}
