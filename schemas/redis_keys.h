/* Every Redis key, as a printf format. Records are the messages of messages.def. */
#pragma once

/* The layout's version, kept in KEY_CLUSTER. A broker refuses one that is newer than its own. */
#define REDIS_FORMAT 1

/* ---- Written by the active broker, under its epoch ---- */

/* Hash: format, id, epoch, and the count of batches written in that epoch. */
#define KEY_CLUSTER "warren:cluster"
/* The active broker's name, for as long as it renews it. */
#define KEY_LEASE "warren:lease"
/* SHA-256 of a key, in hex -> api_key. */
#define KEY_API_KEY "warren:key:%s"
/* Tenant -> tenant_record. */
#define KEY_TENANT "warren:tenant:%s"
/* Days since 1970 -> hash: tenant -> usage_amount. A tenant's latest day is in its record. */
#define KEY_USAGE_DAY "warren:usage:%llu"
/* Tenant -> a log (record_log.h) of lifecycle_event. */
#define KEY_EVENTS "warren:events:%s"
/* Sandbox id -> sandbox_record. */
#define KEY_SANDBOX "warren:sandbox:%s"
/* Tenant -> sorted set of sandbox ids. All scores are 0, and ids sort by age. */
#define KEY_TENANT_SANDBOXES "warren:sandboxes:%s"
/* Operation id -> operation_record. It expires a day after the operation ends. */
#define KEY_OPERATION "warren:operation:%s"
/* Sets of ids, from which a new broker loads its state. */
#define KEY_ALL_SANDBOXES "warren:all-sandboxes"
#define KEY_OPEN_OPERATIONS "warren:open-operations"
#define KEY_ALL_NODES "warren:all-nodes"
#define KEY_ALL_TENANTS "warren:all-tenants"
#define KEY_ALL_API_KEYS "warren:all-keys"
#define KEY_ALL_SNAPSHOTS "warren:all-snapshots"
#define KEY_ALL_BASES "warren:all-bases"
#define KEY_ALL_SNAPSHOT_KEYS "warren:all-snapshot-keys"
/* Snapshot id -> snapshot_record. */
#define KEY_SNAPSHOT "warren:snapshot:%s"
/* Object name -> base_record. */
#define KEY_BASE "warren:base:%s"
/* Tenant -> snapshot_key_record. */
#define KEY_SNAPSHOT_KEY "warren:snapshot-key:%s"
/* Node name -> node_record. */
#define KEY_NODE "warren:node:%s"
/* Hash: node name -> its generation, the count of sandboxes and snapshots ever made on it. A
 * worker that has seen a higher one shows that Redis was rolled back. */
#define KEY_GENERATIONS "warren:generations"

/* No key but a channel. While it has a subscriber, nothing is removed from the blob store. */
#define CHANNEL_BACKUP "warren:backup"

#include "redis_keys_network.h"

/* ---- Written by gateways ---- */

#include "redis_keys_gateway.h"

/* ---- Jobs ---- */

#include "redis_keys_jobs.h"

/* ---- Templates ---- */

#include "redis_keys_templates.h"
