#include "fuzz.h"

#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <uv.h>

enum {
    /* The largest piece is one part in this many, since each may cost system calls. */
    PIECES_MIN = 3,
    SMALL_PIECE_MAX = 4,
    TURNS_MAX = 10000,
    FOLDER_DEPTH_MAX = 4,
};

struct bytes take_bytes(struct bytes *input, size_t size)
{
    struct bytes taken = BYTES_OF(input->data, MIN(size, input->size));
    *input = bytes_after(*input, taken.size);
    return taken;
}

uint8_t take_byte(struct bytes *input)
{
    struct bytes taken = take_bytes(input, 1);
    return taken.size == 0 ? 0 : taken.data[0];
}

uint64_t take_number(struct bytes *input, size_t width)
{
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++) {
        number = number << CHAR_BIT | take_byte(input);
    }
    return number;
}

struct bytes take_counted(struct bytes *input)
{
    size_t size = take_byte(input);
    return take_bytes(input, size);
}

struct bytes take_until(struct bytes *input, char separator)
{
    const uint8_t *end = input->size == 0 ? NULL : memchr(input->data, separator, input->size);
    struct bytes taken = take_bytes(input, end == NULL ? input->size : (size_t)(end - input->data));
    take_byte(input);
    return taken;
}

char *take_line(struct bytes *input)
{
    return text_of_bytes(take_until(input, '\n'));
}

bool same_bytes(struct bytes left, struct bytes right)
{
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

/* The sequence of Knuth's MMIX. */
static uint64_t stir(uint64_t state)
{
    return state * 6364136223846793005U + 1442695040888963407U;
}

struct cutter cutter_new(struct bytes bytes, bool is_split)
{
    struct cutter cutter = {.rest = bytes};
    for (size_t i = 0; is_split && i < bytes.size; i += 1 + bytes.size / 16) {
        cutter.state = stir(cutter.state + bytes.data[i]) | 1;
    }
    return cutter;
}

bool cutter_next(struct cutter *cutter, struct bytes *piece)
{
    cutter_free(cutter);
    if (cutter->rest.size == 0) {
        return false;
    }
    size_t size = cutter->rest.size;
    if (cutter->state != 0) {
        cutter->state = stir(cutter->state) | 1;
        size_t most = cutter->state >> 63 != 0 ? SMALL_PIECE_MAX : size / PIECES_MIN + 8;
        size = MIN(size, 1 + (cutter->state >> 32) % most);
    }
    cutter->piece = memory_resize(NULL, size);
    memcpy(cutter->piece, take_bytes(&cutter->rest, size).data, size);
    *piece = BYTES_OF(cutter->piece, size);
    return true;
}

void cutter_free(struct cutter *cutter)
{
    free(TAKE(cutter->piece));
}

void check_any_split(struct bytes input, account_fn parse, void *context)
{
    AUTO_CUTTER whole = cutter_new(input, false);
    AUTO_BUFFER of_whole = {0};
    parse(context, &whole, &of_whole);
    AUTO_CUTTER pieces = cutter_new(input, true);
    AUTO_BUFFER of_pieces = {0};
    parse(context, &pieces, &of_pieces);
    assert(same_bytes(buffer_bytes(&of_whole), buffer_bytes(&of_pieces)));
}

static bool has_work(uv_loop_t *loop)
{
    struct pollfd events = {.fd = uv_backend_fd(loop), .events = POLLIN};
    return uv_loop_alive(loop) && (uv_backend_timeout(loop) == 0 || poll(&events, 1, 0) > 0);
}

void settle_loop(void)
{
    uv_loop_t *loop = uv_default_loop();
    for (int turn = 0; has_work(loop); turn++) {
        assert(turn < TURNS_MAX);
        uv_run(loop, UV_RUN_NOWAIT);
    }
}

static void make_due(uv_handle_t *handle, void *context)
{
    if (handle->type == UV_TIMER && uv_is_active(handle)) {
        uv_timer_t *timer = (uv_timer_t *)handle;
        uv_timer_start(timer, timer->timer_cb, 0, uv_timer_get_repeat(timer));
    }
}

void fire_timers(void)
{
    uv_walk(uv_default_loop(), make_due, NULL);
    settle_loop();
}

void check_decodes(const struct message_type *type, const void *message)
{
    AUTO_BUFFER encoded = {0};
    message_encode(type, message, &encoded);
    struct error err;
    AUTO_FREE void *decoded = message_decode(type, buffer_bytes(&encoded), &err);
    if (decoded == NULL) {
        fprintf(stderr, "%s does not decode: %s\n", type->name, err.message);
        abort();
    }
}

static char scratch[] = "/dev/shm/warren-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, FOLDER_DEPTH_MAX, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    static bool exists;
    if (!exists) {
        exists = mkdtemp(scratch) != NULL;
        assert(exists);
        atexit(remove_scratch);
    }
    return scratch;
}
