/* The link to the worker: a virtio serial port that carries a mux. */
#pragma once

#include "common/core/error.h"

/* Opens the port, and from then on serves whichever worker is at its other end. */
bool channel_serve(struct error *err);
