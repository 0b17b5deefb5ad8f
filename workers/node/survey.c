#include "survey.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <uv.h>

#include "boots/image.h"
#include "capacity.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "pools/pools.h"
#include "store/folders.h"

enum {
    SURVEY_INTERVAL_MS = 2000,
    PERCENT = 100,
};

struct findings {
    struct node_info *info;
    uint64_t free_disk_mib;
};

static struct {
    struct node_info *info;
    struct findings next; /* the thread pool's */
    bool has_base;
    struct timer *timer;
    struct error problem;
} survey;

static bool look(void *context, struct error *err)
{
    struct findings *findings = context;
    struct statvfs disk;
    if (statvfs(folders.state, &disk) != 0) {
        return error_system(err, errno, "cannot measure the disk of %s", folders.state);
    }
    findings->free_disk_mib = disk.f_bavail * disk.f_frsize / MIB;
    findings->info = image_list_templates(err);
    return findings->info != NULL;
}

static void on_looked(void *context, const struct error *err)
{
    struct findings *findings = context;
    timer_start(survey.timer, SURVEY_INTERVAL_MS);
    if (err != NULL) {
        log_warn("%s", err->message);
        return;
    }
    capacity.free_disk_mib = findings->free_disk_mib;
    free(survey.info);
    survey.info = TAKE(findings->info);
    survey.has_base = false;
    for (size_t i = 0; i < survey.info->templates.count; i++) {
        const struct template_info *template = &survey.info->templates.items[i];
        if (text_equal(template->name, "base")) {
            survey.has_base = true;
            pools_set_default(&(struct shape){template->digest, VCPUS_DEFAULT, MEMORY_MIB_DEFAULT});
        }
    }
}

static void look_again(void *context)
{
    work_run(look, on_looked, &survey.next);
}

static uint64_t host_memory_mib(void)
{
    uint64_t total = uv_get_total_memory();
    uint64_t allowed = uv_get_constrained_memory();
    return (allowed == 0 ? total : MIN(total, allowed)) / MIB;
}

bool survey_start(struct error *err)
{
    uint64_t memory_mib = settings.memory_mib != 0 ? settings.memory_mib : host_memory_mib();
    uint64_t cores = uv_available_parallelism();
    capacity.real = (struct load){.memory_mib = memory_mib, .vcpus = cores};
    capacity.limit = (struct load){
        .memory_mib = memory_mib * settings.memory_overcommit / PERCENT,
        .vcpus = cores * settings.vcpus_per_core,
        .vms = settings.max_sandboxes,
    };
    capacity.min_free_disk_mib = settings.min_free_disk_mib;
    survey.timer = timer_new(look_again, NULL);
    if (!look(&survey.next, err)) {
        return false;
    }
    on_looked(&survey.next, NULL);
    if (survey_problem() != NULL) {
        log_warn("%s", survey_problem());
    }
    return true;
}

struct template_info_list survey_templates(void)
{
    return survey.info->templates;
}

const char *survey_problem(void)
{
    if (!survey.has_base) {
        error_set(&survey.problem, ERR_NO_TEMPLATE, "%s/templates has no template `base`",
                  folders.cache);
    } else if (capacity_check_disk(&capacity, &survey.problem)) {
        return NULL;
    }
    return survey.problem.message;
}
