/* Calls between daemons, over NNG's REQ/REP. schemas/calls.def lists them.
 *
 * NNG never resends here. After ERR_TIMEOUT or ERR_DISCONNECTED the outcome is unknown, and the
 * caller may repeat the request, whose ids make that safe.
 *
 * An address is ipc://PATH, which its folder protects, or tcp://HOST:PORT, which always means
 * mutual TLS under credentials.h. */
#pragma once

#include "credentials.h"
#include "schemas/calls.h"

bool bus_address_is_remote(const char *address);

/* ---- Calling ---- */

struct bus_client;

/* A client of the brokers, whose addresses have commas between them. The client connects in the
 * background and again after a loss. It keeps to one peer, and moves to the next when that one is
 * away, does not answer, or answers ERR_NOT_LEADER. */
struct bus_client *bus_client_open(const char *addresses, struct error *err);

/* A client of the worker of that name. */
struct bus_client *bus_client_open_node(const char *address, const char *name, struct error *err);

/* Calls in flight complete with ERR_DISCONNECTED. Takes NULL. */
void bus_client_close(struct bus_client *client);

/* Stamps every later call with a broker's epoch. */
void bus_client_set_epoch(struct bus_client *client, uint64_t epoch);

/* `request` is encoded before this returns. A call that found no peer within a second fails with
 * ERR_UNAVAILABLE. */
void bus_call(struct bus_client *client, enum call call, const void *request, uint64_t timeout_ms,
              reply_fn done, void *context);

/* The same on behalf of a client's request. The peer logs its answer under that id. */
void bus_call_for(const char *request_id, struct bus_client *client, enum call call,
                  const void *request, uint64_t timeout_ms, reply_fn done, void *context);

/* ---- Serving ---- */

/* A request that awaits its one answer. */
struct bus_exchange;

struct bus_route {
    enum call call;
    /* `request` lives until the exchange is answered. */
    void (*handle)(struct bus_exchange *exchange, const void *request);
};

struct bus_service {
    const struct bus_route *routes;
    size_t route_count;
    /* Optional. Runs before every handler, and refuses the request by failing. */
    bool (*admit)(uint64_t epoch, struct error *err);
    enum bus_role callers;
};

/* Serves for the rest of the process's life, and borrows `service` as long. */
bool bus_serve(const char *address, const struct bus_service *service, struct error *err);

const struct bus_service *bus_service_of(const struct bus_exchange *exchange);

/* Sends `reply`, or `err` if that is set, and frees the exchange. */
void bus_answer(struct bus_exchange *exchange, const void *reply, const struct error *err);
