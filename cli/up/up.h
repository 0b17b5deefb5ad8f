/* `warren up`: a whole cluster on this machine, in the foreground. */
#pragma once

/* `arguments` are the flags after `up`, ending in NULL. Returns the exit status: 0 after a stop by
 * signal, 2 for bad settings, and 1 if the cluster cannot start. */
int up_main(char **arguments);
