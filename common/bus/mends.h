#pragma once

/* Readies the mends of mends.c. Call it before anything listens or dials, as often as you like. */
void bus_mend_nng(void);
