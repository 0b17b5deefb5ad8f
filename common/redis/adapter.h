/* Drives a hiredis connection from the loop. hiredis's own libuv adapter swallows socket errors, so
 * that a refused or reset connection would never be reported. */
#pragma once

#include <hiredis/async.h>

/* The adapter frees itself with the connection. */
void redis_adapter_attach(redisAsyncContext *connection);
