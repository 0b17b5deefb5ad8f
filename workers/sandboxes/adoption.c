#include "adoption.h"

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "errands.h"
#include "network.h"
#include "snapshots/local.h"
#include "store/folders.h"
#include "store/record.h"

static bool adopt(void *context, const char *name, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/%s", folders.vms, name);
    AUTO_FREE struct claim_record *claim =
        record_read(folder, CLAIM_FILE, claim_record_type(), err);
    if (claim == NULL) {
        return record_is_absent(err) && vmm_remove(folder, err);
    }
    if (claim->for_build || map_get(&sandboxes, claim->sandbox_id) != NULL ||
        local_has_ended_vm(name)) {
        return vmm_remove(folder, err);
    }
    struct sandbox *sandbox = sandbox_new(claim, claim->paused ? STATE_PAUSED : STATE_RESUMING);
    struct error why;
    sandbox->vm = vm_adopt(folder, sandbox_on_vm_end, sandbox, &why);
    if (sandbox->vm == NULL) {
        sandbox_fail(sandbox, vm_end_reason_of(&why), &why);
        return vmm_remove(folder, err);
    }
    if (claim->nic) {
        sandbox->network.attachment = attachment_adopt(claim->sandbox_id, folder);
        sandbox->network.owes_trust = true;
    }
    log_info("adopted sandbox %s", claim->sandbox_id);
    sandbox_submit(sandbox, errand_settle, NULL, NULL);
    return true;
}

bool adoption_run(struct error *err)
{
    return folder_visit(folders.vms, adopt, NULL, err);
}

static bool tear_down(void *context, const char *name, struct error *err)
{
    size_t *failures = context;
    AUTO_FREE char *folder = text_format("%s/%s", folders.vms, name);
    if (!vmm_remove(folder, err)) {
        log_error("%s: %s", folder, err->message);
        (*failures)++;
    }
    return true;
}

bool adoption_tear_down(struct error *err)
{
    size_t failures = 0;
    return folder_visit(folders.vms, tear_down, &failures, err) &&
           (failures == 0 || error_set(err, ERR_INTERNAL, "cannot remove %zu VMs", failures));
}
