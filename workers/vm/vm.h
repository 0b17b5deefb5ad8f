/* A VMM, its folder in the state directory, and the channel to its guest's agent.
 *
 * A VM takes one step at a time. It is never reused, so any step that fails simply ends it: a step
 * leads either to `next` or, once the VMM has exited, to on_end. Neither runs from inside a call.
 */
#pragma once

#include "common/stream/stream.h"
#include "vmm/vmm.h"

struct vm;

/* The last callback. The owner calls vm_free, now or later. */
typedef void (*vm_end_fn)(void *context, enum end_reason reason, const struct error *why);

/* `next` runs when the guest can be called. */
struct vm *vm_start(const struct vmm_spec *spec, task_fn next, vm_end_fn on_end, void *context);

/* As vmm_adopt. The first step must be vm_pause or vm_resume. */
struct vm *vm_adopt(const char *folder, vm_end_fn on_end, void *context, struct error *err);

/* Between steps. */
void vm_set_owner(struct vm *vm, vm_end_fn on_end, void *context);

const char *vm_folder(const struct vm *vm);

/* As vmm_network. Between steps. */
struct namespace *vm_network(struct vm *vm);

/* Calls the agent, again if the channel breaks. `request` is encoded before this returns. */
void vm_call(struct vm *vm, enum method method, const void *request, task_fn next);

void vm_pause(struct vm *vm, task_fn next);
void vm_resume(struct vm *vm, task_fn next);
void vm_resize_disk(struct vm *vm, uint64_t disk_mib, task_fn next);
void vm_save(struct vm *vm, task_fn next);

/* These two steps can fail without ending the VM: they then fill `failure`, and go on to `next`. */
void vm_try_call(struct vm *vm, enum method method, const void *request, struct error *failure,
                 task_fn next);
void vm_capture(struct vm *vm, struct error *failure, task_fn next);

/* Gives the call in flight this long from now, in place of the usual time. */
void vm_extend_call(struct vm *vm, uint64_t timeout_ms);

/* NULL while the channel is down. */
struct stream *vm_open_stream(struct vm *vm, uint64_t method, struct bytes body);

/* Abandons any step, and kills the VMM. on_end follows, with the first reason that was given. */
void vm_end(struct vm *vm, enum end_reason reason, const struct error *why);

/* Also removes the folder, in the background. Takes NULL. */
void vm_free(struct vm *vm);

/* For a VMM that has gone by itself, such as one that vm_adopt did not find. */
enum end_reason vm_end_reason_of(const struct error *why);
