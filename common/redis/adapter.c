#include "adapter.h"

#include <fcntl.h>
#include <uv.h>

#include "common/core/loop.h"
#include "common/core/memory.h"

struct adapter {
    redisAsyncContext *connection; /* NULL once hiredis has freed it */
    uv_poll_t poll;
    int events;
    struct task write;
    bool in_write;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct adapter *adapter, int events)
{
    if (events != adapter->events) {
        adapter->events = events;
        uv_poll_start(&adapter->poll, events, on_poll);
    }
}

static void write_now(void *context)
{
    struct adapter *adapter = context;
    adapter->in_write = true;
    redisAsyncHandleWrite(adapter->connection);
    adapter->in_write = false;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct adapter *adapter = poll->data;
    if (status < 0) {
        adapter->events = 0; /* libuv has stopped watching */
    }
    if (status < 0 || (events & UV_READABLE) != 0) {
        redisAsyncHandleRead(adapter->connection);
    }
    if (adapter->connection != NULL && (events & UV_WRITABLE) != 0) {
        write_now(adapter);
    }
}

static void add_read(void *context)
{
    struct adapter *adapter = context;
    watch(adapter, adapter->events | UV_READABLE);
}

static void remove_read(void *context)
{
    struct adapter *adapter = context;
    watch(adapter, adapter->events & ~UV_READABLE);
}

/* The socket nearly always has room, so one turn's commands go out together, without a poll. */
static void add_write(void *context)
{
    struct adapter *adapter = context;
    if (adapter->in_write || (adapter->connection->c.flags & REDIS_CONNECTED) == 0) {
        watch(adapter, adapter->events | UV_WRITABLE);
    } else {
        task_defer(&adapter->write, write_now, adapter);
    }
}

static void remove_write(void *context)
{
    struct adapter *adapter = context;
    watch(adapter, adapter->events & ~UV_WRITABLE);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void clean_up(void *context)
{
    struct adapter *adapter = context;
    if (TAKE(adapter->connection) != NULL) {
        task_cancel(&adapter->write);
        uv_close((uv_handle_t *)&adapter->poll, on_closed);
    }
}

void redis_adapter_attach(redisAsyncContext *connection)
{
    /* hiredis leaves this off, and no child may inherit an open way into Redis. */
    fcntl(connection->c.fd, F_SETFD, FD_CLOEXEC);
    struct adapter *adapter = NEW(struct adapter);
    adapter->connection = connection;
    uv_poll_init(uv_default_loop(), &adapter->poll, connection->c.fd);
    adapter->poll.data = adapter;
    connection->ev.data = adapter;
    connection->ev.addRead = add_read;
    connection->ev.delRead = remove_read;
    connection->ev.addWrite = add_write;
    connection->ev.delWrite = remove_write;
    connection->ev.cleanup = clean_up;
}
