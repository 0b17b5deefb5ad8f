/* The agent's second job. Run as a command in a sandbox of `base`, it does one task of a template's
 * build: see schemas/messages/template_guest.def. All in this folder blocks, and works in
 * BUILD_FOLDER. After a failure the sandbox is thrown away, so nothing here cleans up after one. */
#pragma once

/* Returns the exit status. */
int tool_main(const char *task_path);
