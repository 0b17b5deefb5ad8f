#pragma once

/* Keeps NNG's threads from interrupting the loop each time that it hands them a message. On a busy
 * core they then take many at once. It is not for workers, whose threads would wait behind VMs.
 * Call it before any other use of the bus. */
void bus_batch_wakeups(void);
