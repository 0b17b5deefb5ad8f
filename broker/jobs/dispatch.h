/* Gives queued jobs sandboxes, as hosts have room. */
#pragma once

void dispatch_start(void);

/* There may be new jobs, or new room. */
void dispatch_wake(void);
