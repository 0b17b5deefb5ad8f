/* The Redis keys that gateways write. Include redis_keys.h instead. */
#pragma once
