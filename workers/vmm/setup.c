#include <inttypes.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/cpu.h"
#include "common/host/settings.h"
#include "driver.h"
#include "host.h"
#include "launch.h"

enum {
    /* Two measurements of one host must agree: a prime step has no edge at a round rate. */
    TSC_FINGERPRINT_STEP_KHZ = 7919,
};

struct vmm_host vmm_host;

static char *description;

static bool choose_accelerator(struct error *err)
{
    struct error why_not;
    if (text_equal(settings.accelerator, "emulation")) {
        error_set(&why_not, ERR_UNSUPPORTED, "--accelerator is emulation");
    } else if (text_equal(settings.accelerator, "auto") ||
               text_equal(settings.accelerator, "kvm")) {
        vmm_host.kvm = host_has_kvm(&why_not);
    } else {
        return error_invalid(err, "accelerator",
                             "--accelerator is kvm, emulation or auto, not `%s`",
                             settings.accelerator);
    }
    vmm_host.accelerator = vmm_host.kvm ? "kvm" : "emulation";
    if (vmm_host.kvm) {
        log_info("guests run on KVM");
        return true;
    }
    if (text_equal(settings.accelerator, "kvm")) {
        return error_set(err, ERR_UNSUPPORTED, "KVM is not available: %s", why_not.message);
    }
    if (!settings.allow_emulation) {
        return error_set(err, ERR_UNSUPPORTED,
                         "guests would be emulated (%s), which is not a security boundary; "
                         "--allow-emulation accepts that",
                         why_not.message);
    }
    log_warn("guests run under emulation (%s): it is slow, and not a security boundary",
             why_not.message);
    return true;
}

static bool setup_firecracker(struct buffer *fingerprint, struct error *why_not)
{
    if (text_equal(settings.vmm, qemu_driver.name)) {
        return error_set(why_not, ERR_UNSUPPORTED, "--vmm is qemu");
    }
    if (!vmm_host.kvm) {
        return error_set(why_not, ERR_UNSUPPORTED, "it needs KVM");
    }
    return firecracker_driver.setup(fingerprint, why_not);
}

static bool choose_driver(struct buffer *fingerprint, struct error *err)
{
    if (!text_equal(settings.vmm, "auto") && vmm_driver_named(settings.vmm) == NULL) {
        return error_invalid(err, "vmm", "--vmm is firecracker, qemu or auto, not `%s`",
                             settings.vmm);
    }
    struct error why_not;
    if (setup_firecracker(fingerprint, &why_not)) {
        vmm_host.driver = firecracker_driver.name;
        return true;
    }
    if (text_equal(settings.vmm, firecracker_driver.name)) {
        return error_set(err, ERR_UNSUPPORTED, "Firecracker is not available: %s", why_not.message);
    }
    log_info("the VMM is QEMU, and not Firecracker: %s", why_not.message);
    vmm_host.driver = qemu_driver.name;
    return qemu_driver.setup(fingerprint, err);
}

static void describe_host(void)
{
    AUTO_FREE char *model = cpu_value("", "model name");
    vmm_host.cpu_model = text_format("%.*s", ID_MAX, model);
    description = text_format("%s %s (%s) on %s", vmm_host.driver, vmm_host.version.text,
                              vmm_host.accelerator, vmm_host.cpu_model);
}

const char *vmm_describe(const char *compatibility)
{
    bool is_ours = text_equal(compatibility, vmm_compatibility(true)) ||
                   text_equal(compatibility, vmm_compatibility(false));
    return is_ours ? description : "";
}

bool vmm_setup(struct error *err)
{
    AUTO_BUFFER fingerprint = {0};
    if (!choose_accelerator(err) || !confine_setup(!vmm_host.kvm, err) || !launch_setup(err) ||
        !choose_driver(&fingerprint, err)) {
        return false;
    }
    describe_host();
    /* Only now, to keep its exact value out of the arguments in the fingerprint. */
    vmm_host.tsc_khz = host_measure_tsc_khz();
    host_describe_cpu(&fingerprint);
    buffer_printf(&fingerprint, "tsc %" PRIu64 "\n", vmm_host.tsc_khz / TSC_FINGERPRINT_STEP_KHZ);
    vmm_host.fingerprint = text_copy(buffer_text(&fingerprint));
    vmm_host.compatibility = digest_sha256(buffer_bytes(&fingerprint));
    vmm_driver_named(vmm_host.driver)->describe_nic(&fingerprint);
    vmm_host.compatibility_with_nic = digest_sha256(buffer_bytes(&fingerprint));
    return true;
}

const char *vmm_compatibility(bool nic)
{
    return nic ? vmm_host.compatibility_with_nic.hex : vmm_host.compatibility.hex;
}
