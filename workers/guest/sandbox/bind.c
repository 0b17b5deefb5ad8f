/* A restored guest has its snapshot's clock, random state and names. BIND replaces them, in that
 * order, and only then lets the workload run. */
#include "bind.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#include "boot/disk.h"
#include "boot/root.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "identity.h"
#include "names.h"
#include "startup.h"
#include "template.h"
#include "trust.h"
#include "user.h"
#include "workload.h"

enum {
    NS_PER_SECOND = 1000000000,
    SEED_SIZE_MIN = 16,
    USUAL_CERTIFICATE_SIZE = 640,
    /* Less than a worker waits for BIND. */
    READY_PATIENCE_MS = 120000,
};

static int random_device = -1;

bool bind_setup(struct error *err)
{
    random_device = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (random_device < 0) {
        return error_system(err, errno, "cannot open /dev/urandom");
    }
    return true;
}

static bool set_clock(uint64_t unix_time_ns, struct error *err)
{
    struct timespec now = {
        .tv_sec = (time_t)(unix_time_ns / NS_PER_SECOND),
        .tv_nsec = (long)(unix_time_ns % NS_PER_SECOND),
    };
    if (clock_settime(CLOCK_REALTIME, &now) != 0) {
        return error_system(err, errno, "cannot set the clock");
    }
    return true;
}

static bool reseed(struct bytes seed, struct error *err)
{
    if (seed.size < SEED_SIZE_MIN) {
        return error_invalid(err, "seed", "the seed has fewer than %d bytes", SEED_SIZE_MIN);
    }
    AUTO_FREE struct rand_pool_info *entropy = memory_new(1, sizeof(*entropy) + seed.size);
    entropy->entropy_count = (int)seed.size * CHAR_BIT;
    entropy->buf_size = (int)seed.size;
    memcpy(entropy->buf, seed.data, seed.size);
    if (ioctl(random_device, RNDADDENTROPY, entropy) != 0 ||
        ioctl(random_device, RNDRESEEDCRNG) != 0) {
        return error_system(err, errno, "cannot reseed the kernel");
    }
    return true;
}

/* This blocks the loop, which has nobody to serve until the sandbox is bound. */
static bool fit_disk(uint64_t size, struct error *err)
{
    if (size == 0 || size == disk_size()) {
        return true;
    }
    if (size < disk_size() && identity_get() != NULL) {
        return error_invalid(err, "disk_mib", "a disk that has been used cannot shrink");
    }
    if (!disk_await_device(size, err)) {
        return false;
    }
    return size > disk_size() ? disk_grow(err) : (startup_undo(err) && root_rebuild(err));
}

static bool take_identity(const struct bind_request *request, struct error *err)
{
    const struct bind_request *former = identity_get();
    if (former != NULL && text_equal(former->sandbox_id, request->sandbox_id)) {
        return true;
    }
    bool has_run = former != NULL || startup_has_begun();
    if (!fit_disk(request->disk_mib * MIB, err) || !names_assign(request->sandbox_id, err) ||
        (has_run && !names_replace_boot_id(err))) {
        return false;
    }
    identity_set(request);
    return true;
}

static bool bind_guest(const struct bind_request *request, struct error *err)
{
    if (!set_clock(request->unix_time_ns, err) || !reseed(request->seed, err) ||
        !take_identity(request, err)) {
        return false;
    }
    trust_add_soon(request->authority);
    return workload_thaw(err);
}

static void answer(void *context, const struct error *err)
{
    stream_answer(context, NULL, err);
}

/* Its owner may have broken the start command, and must be able to get in and mend it. */
static void answer_regardless(void *context, const struct error *err)
{
    answer(context, NULL);
}

void bind_serve(struct stream *stream, const void *request)
{
    struct error err;
    if (!bind_guest(request, &err)) {
        answer(stream, &err);
    } else if (startup_is_due()) {
        startup_run(READY_PATIENCE_MS, answer_regardless, stream);
    } else {
        answer(stream, NULL);
    }
}

void bind_serve_start_template(struct stream *stream, const void *request)
{
    const struct bind_request *start = request;
    uint64_t timeout_ms = template_get()->config.ready_timeout_ms;
    struct user user;
    struct error err;
    if (!set_clock(start->unix_time_ns, &err) || !reseed(start->seed, &err) ||
        !user_find("", &user, &err)) {
        answer(stream, &err);
    } else if (startup_is_due()) {
        startup_run(timeout_ms != 0 ? timeout_ms : READY_TIMEOUT_MS_DEFAULT, answer, stream);
    } else {
        answer(stream, NULL);
    }
}

bool bind_rehearse(struct error *err)
{
    uint8_t seed[2 * SEED_SIZE_MIN];
    random_fill(seed, sizeof(seed));
    char authority[USUAL_CERTIFICATE_SIZE] = "";
    memset(authority, 'A', sizeof(authority) - 1);
    struct variable variable = {"WARREN_REHEARSAL", "true"};
    struct bind_request sample = {
        .unix_time_ns = clock_unix_ns(),
        .seed = BYTES_OF(seed, sizeof(seed)),
        .sandbox_id = "sbx_that_no_client_has_claimed_yet",
        .env = {&variable, 1},
        .default_user = "root",
        .disk_mib = disk_size() / MIB,
        .authority = authority,
    };
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(bind_request, &sample, &encoded);
    AUTO_FREE struct bind_request *request =
        MESSAGE_DECODE(bind_request, buffer_bytes(&encoded), err);
    bool rehearsed = request != NULL && bind_guest(request, err) && names_reset(err);
    identity_set(NULL);
    trust_rehearse();
    return rehearsed;
}

void bind_serve_trust(struct stream *stream, const void *request)
{
    const struct trust_request *trust = request;
    struct error err;
    stream_answer(stream, NULL, trust_add(trust->authority, &err) ? NULL : &err);
}

void bind_serve_set_clock(struct stream *stream, const void *request)
{
    const struct clock_request *clock = request;
    struct error err;
    bool done = set_clock(clock->unix_time_ns, &err) && workload_thaw(&err);
    stream_answer(stream, NULL, done ? NULL : &err);
}

static bool settle(void *context, struct error *err)
{
    workload_await_frozen();
    return true;
}

static bool settle_and_flush(void *context, struct error *err)
{
    return settle(context, err) && disk_flush(err);
}

static void freeze(struct stream *stream, work_fn then)
{
    struct error err;
    if (!workload_freeze(&err)) {
        stream_close(stream, &err);
        return;
    }
    work_run(then, answer, stream);
}

void bind_serve_prepare_snapshot(struct stream *stream, const void *request)
{
    freeze(stream, settle_and_flush);
}

void bind_serve_freeze(struct stream *stream, const void *request)
{
    freeze(stream, settle);
}
