/* The guest's end of schemas/guest_network.h. */
#pragma once

#include "common/core/error.h"

/* Gives the NIC its address and the default route. A VM without one is left as it is. */
bool nic_configure(struct error *err);
