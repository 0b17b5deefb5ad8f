#include "host.h"

#include "attachment.h"
#include "common/core/log.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "namespace.h"
#include "vmm/vmm.h"

static struct error problem;

bool network_setup(struct error *err)
{
    if (text_is_empty(settings.egress_socket)) {
        error_set(&problem, ERR_UNSUPPORTED,
                  "the worker has no egress gateway. Run warren-egress beside it, and give both "
                  "the same --egress-socket");
        log_info("sandboxes have no network: %s", problem.message);
        return true;
    }
    struct namespace trial;
    vmm_host.nic = namespace_create(&trial, &problem);
    namespace_close(&trial);
    if (!vmm_host.nic) {
        log_warn("sandboxes have no network: %s", problem.message);
        return true;
    }
    namespace_restock();
    attachments_setup();
    return true;
}

const char *network_problem(void)
{
    return vmm_host.nic ? NULL : problem.message;
}
