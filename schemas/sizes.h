/* Limits and defaults that more than one component must agree on. */
#pragma once

#include <stddef.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

enum {
    ID_MAX = 128,
    LABEL_MAX = 256,
    ADDRESS_MAX = 512,
    GUEST_PATH_MAX = 4096,
    TEMPLATE_REFERENCE_MAX = 384,
    ERROR_MESSAGE_MAX = 511,
    ERROR_DETAIL_MAX = 63,

    VCPUS_DEFAULT = 1,
    VCPUS_MAX = 32,
    MEMORY_MIB_MIN = 256,
    MEMORY_MIB_DEFAULT = 512,
    MEMORY_MIB_MAX = 65536,
    DISK_MIB_MIN = 64, /* smaller requests are rounded up to it */
    DISK_MIB_DEFAULT = 10240,
    DISK_MIB_MAX = 131072,

    ENV_COUNT_MAX = 256,
    ENV_NAME_MAX = 128,
    ENV_VALUE_MAX = 8192,
    ENV_TOTAL_MAX = 65536,
    ARGV_COUNT_MAX = 4096,
    ARGV_TOTAL_MAX = 262144,
    METADATA_JSON_MAX = 131072, /* 16 KiB of keys and values, however they are escaped */

    FILE_METADATA_COUNT_MAX = 128,
    FILE_GLOBS_MAX = 256,
    FILE_GLOBS_TOTAL_MAX = 65536,
    CHANGE_ROOTS_MAX = 16,
    CHANGE_LOG_FILES_MAX = 10000,
    PORT_EXPOSURES_MAX = 1024,

    BLOB_KEY_MAX = 512,
    BLOB_PARTS_MAX = 4096,
    BLOB_LISTING_MAX = 1000,

    SANDBOXES_PER_NODE_MAX = 4096,
    POOLS_PER_NODE_MAX = 32,
    TEMPLATES_PER_NODE_MAX = 256,
    NODES_MAX = 4096,
    STREAMS_PER_SANDBOX_MAX = 512,
    PROCESSES_PER_SANDBOX_MAX = 1024,
};
