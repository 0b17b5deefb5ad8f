/* Two faults of NNG's, which a peer sets off merely by dying at the wrong moment. No option or call
 * avoids them, so the program defines three functions that the shared library calls by name.
 *
 * 1. A message moves in several steps. If the connection is closed between two, the next is refused
 *    and nobody is told. The one thread that frees connections then waits for that message for
 *    ever: descriptors leak, no dialer dials again, and nng_close never returns. NNG 1.10 has this
 *    too. Here a refused step completes with an error.
 *
 * 2. NNG 1.5 reports a write to a peer that has gone as NNG_ECLOSED. If it was the greeting, the
 *    listener or dialer takes that for its own end, and never connects again. Here such a write
 *    passes, and the read that always follows reports the loss. */
#include "mends.h"

#include <dlfcn.h>
#include <errno.h>
#include <nng/nng.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/core/log.h"

union original {
    void *address;
    void (*step)(nng_stream *stream, nng_aio *aio);
    ssize_t (*sendmsg)(int fd, const struct msghdr *message, int flags);
};

static union original original_send;
static union original original_receive;
static union original original_sendmsg;

/* A step on a TLS stream takes steps on its TCP stream. */
static _Thread_local int steps_under_way;

static union original find_original(const char *name)
{
    union original original = {dlsym(RTLD_NEXT, name)};
    if (original.address == NULL) {
        log_error("%s is in no shared library", name);
        abort();
    }
    return original;
}

static void find_originals(void)
{
    original_send = find_original("nng_stream_send");
    original_receive = find_original("nng_stream_recv");
    original_sendmsg = find_original("sendmsg");
}

void bus_mend_nng(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_originals);
}

static void take_step(union original original, nng_stream *stream, nng_aio *aio)
{
    steps_under_way++;
    original.step(stream, aio);
    steps_under_way--;
    /* Only a refusal leaves this result: a step that was taken and then closed has NNG_ECLOSED.
     * `aio` is still ours, since each caller is the loop or holds the lock that its callback takes.
     */
    if (nng_aio_result(aio) == NNG_ECANCELED) {
        nng_aio_finish(aio, NNG_ECONNSHUT);
    }
}

void nng_stream_send(nng_stream *stream, nng_aio *aio)
{
    take_step(original_send, stream, aio);
}

void nng_stream_recv(nng_stream *stream, nng_aio *aio)
{
    take_step(original_receive, stream, aio);
}

static ssize_t size_of_message(const struct msghdr *message)
{
    size_t size = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        size += message->msg_iov[i].iov_len;
    }
    return (ssize_t)size;
}

/* Unchanged for every caller but NNG. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    bus_mend_nng();
    ssize_t sent = original_sendmsg.sendmsg(fd, message, flags);
    bool peer_has_gone = sent < 0 && (errno == EPIPE || errno == ECONNRESET);
    return peer_has_gone && steps_under_way > 0 ? size_of_message(message) : sent;
}
