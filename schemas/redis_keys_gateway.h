/* The Redis keys that gateways write. Include redis_keys.h instead. */
#pragma once

/* Tenant, SHA-256 of the route and the key -> hash: fingerprint, uuid, claims, and for an exec's
 * input, sender and lease_end. Kept for a day. */
#define KEY_IDEMPOTENCY "warren:idempotency:%s:%s"

/* A session's UUID -> hash, kept for a day: record (session_record), kind, attaches, updated_at,
 * command (until the process has started), state (once it is closed, failed or revoked). While
 * it holds a command, it expires with its tokens. */
#define KEY_SESSION "warren:session:%s"
/* A session's UUID -> who holds the seat of its one client. It expires unless renewed. */
#define KEY_SESSION_SEAT "warren:session-seat:%s"
/* Sandbox id -> sorted set of its sessions' UUIDs. All scores are 0, and UUIDs sort by age. */
#define KEY_SANDBOX_SESSIONS "warren:sessions:%s"
/* SHA-256 of an attach token, in hex -> its session's UUID. It expires when unused. */
#define KEY_ATTACH_TOKEN "warren:attach-token:%s"
/* Sandbox id -> hash: port -> port_exposure. The broker deletes it along with the sandbox. */
#define KEY_PORTS "warren:ports:%s"
/* The id of a request that opened or closed a port -> the port_exposure it stored. Kept for a day.
 */
#define KEY_PORT_CHANGE "warren:port-change:%s"
/* Tenant -> a log (record_log.h) of audit_entry. */
#define KEY_AUDIT "warren:audit:%s"
/* Tenant -> how far its allowance of requests is spent. It expires within seconds. */
#define KEY_RATE "warren:rate:%s"
