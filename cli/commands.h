/* The table of commands. */
#pragma once

/* Runs the command that `arguments` name, and returns the exit status. */
int commands_run(char **arguments);
