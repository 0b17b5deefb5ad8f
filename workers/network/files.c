#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "store/record.h"

static const char binding_name[] = "policy";

/* A header's literal text may be a credential too. In its place comes a secret that is withheld. */
static void withhold_secrets(struct egress_binding *binding)
{
    static const struct header_part withheld = {.secret = "withheld"};
    const struct credential_rule_list *rules = &binding->policy.credentials;
    for (size_t i = 0; i < rules->count; i++) {
        for (size_t j = 0; j < rules->items[i].headers.count; j++) {
            struct credential_header *header =
                (struct credential_header *)&rules->items[i].headers.items[j];
            header->parts = (struct header_part_list){&withheld, 1};
        }
    }
    binding->policy.proxy.password = NULL;
    binding->secrets = (struct egress_secret_list){0};
    binding->ca_key = NULL;
    binding->secrets_withheld = true;
}

bool network_save_binding(const char *vm_folder, const struct egress_binding *binding,
                          struct error *err)
{
    AUTO_FREE struct egress_binding *stored = MESSAGE_COPY(egress_binding, binding);
    withhold_secrets(stored);
    if (record_write(vm_folder, binding_name, egress_binding_type(), stored, err)) {
        return true;
    }
    AUTO_FREE char *path = text_format("%s/%s", vm_folder, binding_name);
    unlink(path);
    return false;
}

struct egress_binding *network_load_binding(const char *vm_folder)
{
    struct error err;
    struct egress_binding *binding =
        record_read(vm_folder, binding_name, egress_binding_type(), &err);
    if (binding == NULL && err.code != ERR_NO_PATH) {
        log_warn("a sandbox has no network until the broker sends its policy: %s", err.message);
    }
    return binding != NULL ? binding : MESSAGE_COPY(egress_binding, &(struct egress_binding){0});
}

/* Named for its sandbox, so that a fork's child does not find its parent's. */
static char *journal_path(const char *folder, const char *sandbox_id)
{
    return text_format("%s/egress.%.16s", folder, digest_sha256(bytes_of_text(sandbox_id)).hex);
}

int network_open_journal(const char *vm_folder, const char *sandbox_id, struct error *err)
{
    AUTO_FREE char *path = journal_path(vm_folder, sandbox_id);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_system(err, errno, "cannot open %s", path);
    }
    return fd;
}

void network_pass_journal(const char *from_folder, const char *to_folder, const char *sandbox_id)
{
    AUTO_FREE char *from = journal_path(from_folder, sandbox_id);
    AUTO_FREE char *to = journal_path(to_folder, sandbox_id);
    if (link(from, to) != 0 && errno != ENOENT && errno != EEXIST) {
        log_warn("sandbox %s loses its egress log: %s", sandbox_id, strerror(errno));
    }
}
