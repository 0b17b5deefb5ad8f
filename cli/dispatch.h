/* From a command line to its command, or to help. */
#pragma once

/* `words` follow the program's name, and end in NULL. Returns the exit status. */
int dispatch(char **words);
