#include "requests.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "confine/confine.h"
#include "schemas/channel.h"
#include "schemas/guest_network.h"
#include "vsock.h"

#define NIC_ID "eth0"

enum {
    GUEST_CID = 3,
    BUCKET_REFILL_MS = 1000,
    CONSOLE_BYTES_PER_SECOND = 64 * KIB,
};

/* Firecracker exits on the keyboard controller's reset, and has no other part of one. A guest's
 * clock runs on through a pause, which its watchdogs would take for a hang. */
static const char kernel_arguments[] =
    "console=ttyS0 quiet panic=-1 reboot=k cryptomgr.notests i8042.noaux i8042.nomux i8042.dumbkbd "
    "swiotlb=noforce nowatchdog rcupdate.rcu_cpu_stall_suppress=1 " CHANNEL_VARIABLE
    "=" CHANNEL_VSOCK;

/* A size of 0 lifts the limit. */
static json_t *bucket(uint64_t per_second)
{
    return json_pack("{s:I, s:i}", "size", (json_int_t)per_second, "refill_time", BUCKET_REFILL_MS);
}

static json_t *limiter(uint64_t bytes_per_second, uint64_t operations_per_second)
{
    return json_pack("{s:o, s:o}", "bandwidth", bucket(bytes_per_second), "ops",
                     bucket(operations_per_second));
}

/* A saved state does not keep this. */
static void limit_console(struct api *api)
{
    api_queue(api, "PUT", "/serial",
              json_pack("{s:o}", "rate_limiter", bucket(CONSOLE_BYTES_PER_SECOND)));
}

static void send_to_drive(struct api *api, const char *method, enum vmm_file file, json_t *body)
{
    AUTO_FREE char *path = text_format("/drives/%s", vmm_file_name(file));
    json_object_set_new(body, "drive_id", json_string(vmm_file_name(file)));
    api_queue(api, method, path, body);
}

/* A sandbox does not outlive its host, so flushes are not passed on. */
static void add_drive(struct api *api, enum vmm_file file)
{
    send_to_drive(api, "PUT", file,
                  json_pack("{s:s, s:b, s:b, s:s}", "path_on_host", vmm_file_name(file),
                            "is_root_device", false, "is_read_only", file != VMM_DISK, "cache_type",
                            "Unsafe"));
}

static void add_devices(struct api *api, const struct vmm_spec *spec)
{
    /* The guest names them vda, vdb and vdc, in this order. */
    add_drive(api, VMM_ROOT);
    add_drive(api, VMM_DISK);
    add_drive(api, VMM_SYSTEM);
    api_queue(api, "PUT", "/vsock",
              json_pack("{s:i, s:s}", "guest_cid", GUEST_CID, "uds_path", VSOCK_SOCKET_FILE));
    /* It is never inflated. It is there so that the guest hands back the memory that it frees. */
    api_queue(api, "PUT", "/balloon",
              json_pack("{s:i, s:b, s:b}", "amount_mib", 0, "deflate_on_oom", true,
                        "free_page_reporting", true));
    if (spec->nic) {
        api_queue(api, "PUT", "/network-interfaces/" NIC_ID,
                  json_pack("{s:s, s:s, s:s}", "iface_id", NIC_ID, "host_dev_name", GUEST_TAP_NAME,
                            "guest_mac", GUEST_MAC));
    }
}

void request_boot(struct api *api, const struct vmm_spec *spec)
{
    limit_console(api);
    api_queue(api, "PUT", "/machine-config",
              json_pack("{s:I, s:I, s:b}", "vcpu_count", (json_int_t)spec->vcpus, "mem_size_mib",
                        (json_int_t)spec->memory_mib, "track_dirty_pages", true));
    api_queue(api, "PUT", "/boot-source",
              json_pack("{s:s, s:s, s:s}", "kernel_image_path", vmm_file_name(VMM_KERNEL),
                        "initrd_path", vmm_file_name(VMM_INITRAMFS), "boot_args",
                        kernel_arguments));
    add_devices(api, spec);
    api_queue(api, "PUT", "/actions", json_pack("{s:s}", "action_type", "InstanceStart"));
}

void request_load(struct api *api)
{
    limit_console(api);
    api_queue(api, "PUT", "/snapshot/load",
              json_pack("{s:s, s:{s:s, s:s}, s:b, s:b}", "snapshot_path", vmm_file_name(VMM_STATE),
                        "mem_backend", "backend_type", "File", "backend_path",
                        vmm_file_name(VMM_MEMORY), "track_dirty_pages", true, "resume_vm", true));
}

void request_rate_limits(struct api *api, const struct vmm_spec *spec)
{
    send_to_drive(api, "PATCH", VMM_DISK,
                  json_pack("{s:o}", "rate_limiter",
                            limiter(confine_host.disk_bytes_per_second,
                                    confine_host.disk_operations_per_second)));
    if (spec->nic) {
        json_auto_t *limit = limiter(settings.vmm_network_mibps * MIB, settings.vmm_network_pps);
        api_queue(api, "PATCH", "/network-interfaces/" NIC_ID,
                  json_pack("{s:s, s:O, s:O}", "iface_id", NIC_ID, "rx_rate_limiter", limit,
                            "tx_rate_limiter", limit));
    }
}

void request_state(struct api *api)
{
    api_queue(api, "GET", "/", NULL);
}

void request_pause(struct api *api)
{
    api_queue(api, "PATCH", "/vm", json_pack("{s:s}", "state", "Paused"));
}

void request_resume(struct api *api)
{
    api_queue(api, "PATCH", "/vm", json_pack("{s:s}", "state", "Resumed"));
}

void request_snapshot(struct api *api, const char *state, const char *memory)
{
    api_queue(api, "PUT", "/snapshot/create",
              json_pack("{s:s, s:s, s:s}", "snapshot_type", "Diff", "snapshot_path", state,
                        "mem_file_path", memory));
}

void request_disk_rescan(struct api *api)
{
    send_to_drive(api, "PATCH", VMM_DISK,
                  json_pack("{s:s}", "path_on_host", vmm_file_name(VMM_DISK)));
}
