/* The tools. tools.yaml describes them to models. */
#pragma once

#include "call.h"

/* Borrowed for good. */
json_t *tools_descriptions(void);
const char *tools_instructions(void);

/* Serves `tools/call`. The request's state is its scope. */
void tools_call(struct rpc_message *message);

/* Each tool's first step. Its arguments are all known ones, and those that it needs are there. */
void tool_create_sandbox(struct tool_call *call);
void tool_list_sandboxes(struct tool_call *call);
void tool_delete_sandbox(struct tool_call *call);
void tool_snapshot_sandbox(struct tool_call *call);
void tool_fork_sandbox(struct tool_call *call);
void tool_expose_port(struct tool_call *call);
void tool_run_command(struct tool_call *call);
void tool_run_code(struct tool_call *call);
void tool_read_file(struct tool_call *call);
void tool_write_file(struct tool_call *call);
void tool_list_files(struct tool_call *call);
