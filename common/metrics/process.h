/* What this process uses. It needs no system call that warren-egress forbids itself. */
#pragma once

void process_collect_metrics(void);
