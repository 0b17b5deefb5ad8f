/* Follows one process's output to its exit. When the link to the worker breaks, it finds the
 * sandbox again and attaches where it left off, so no byte is lost or repeated.
 *
 * A follower stays valid until its owner calls follower_close, exactly once, which any callback may
 * do. No callback runs after that, or from inside any of these functions. */
#pragma once

#include "guest.h"

#define PROCESS_ID_PREFIX "proc_"

struct follower;

struct output_piece {
    bool is_stderr;
    struct bytes bytes;
    uint64_t sequence;   /* from 1 */
    uint64_t end_offset; /* attach at this offset to get what follows the piece */
};

struct follower_handler {
    /* Once, before any output. */
    void (*on_start)(void *context, const struct process_info *process);
    void (*on_output)(void *context, const struct output_piece *piece);
    /* The last callback, with the exit or an error; with neither if stop_at_end came first. */
    void (*on_end)(void *context, const struct process_exit *exit, const struct error *err);

    /* Optional. The journal lacks the output that was due; it goes on from `offset`. */
    void (*on_gap)(void *context, uint64_t offset);
    /* Optional, and only after on_start. A stream of input that you opened has broken too. */
    void (*on_reconnecting)(void *context);
    void (*on_reconnected)(void *context);
};

/* Copies `guest` and `request`. To start a process, give it a new id and a command. */
struct follower *follower_open(const struct guest *guest, const struct attach_request *request,
                               const struct follower_handler *handler, void *context);

/* Where the sandbox was last found. */
const struct guest *follower_guest(const struct follower *follower);

void follower_pause(struct follower *follower);
void follower_resume(struct follower *follower);

/* The process runs on. Takes NULL. */
void follower_close(struct follower *follower);

/* As follower_close, for a client that may come back: the guest keeps its place for a while. */
void follower_drop(struct follower *follower);
