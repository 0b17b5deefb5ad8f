/* Removes the images and objects that nothing has needed for `template_retention`. */
#pragma once

/* Sweeps, if that is due. */
void collector_tick(void);
