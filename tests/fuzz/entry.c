/* What libFuzzer calls.
 *
 * Many faults lie at a limit, far past the size of input that it explores. So in any target's
 * input, <*300*TEXT*> stands for TEXT 300 times, and now and then a mutation writes that. */
#include <ctype.h>

#include "common/core/log.h"
#include "fuzz.h"

#define REPEAT_START "<*"
#define REPEAT_END "*>"

enum {
    EXPANDED_SIZE_MAX = 80 * KIB, /* more than an HTTP head */
    COUNT_BITS = 17,
    REPEATED_SIZE_MAX = 24,
    /* A large input is slow to run, so few mutations make one, and few of its own stay large. */
    MUTATIONS_PER_REPEAT = 256,
    MUTATIONS_PER_LARGE_INPUT = 32,
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    struct error err;
    log_setup("fuzz", "error", &err);
    return 0;
}

/* Takes what precedes `mark`, and the mark. Without one, it takes all. */
static struct bytes take_before(struct bytes *input, const char *mark)
{
    const uint8_t *found = memmem(input->data, input->size, mark, strlen(mark));
    struct bytes taken =
        take_bytes(input, found == NULL ? input->size : (size_t)(found - input->data));
    take_bytes(input, strlen(mark));
    return taken;
}

/* From just after REPEAT_START. */
static void append_repeated(struct bytes *input, struct buffer *out)
{
    size_t count = 0;
    for (uint8_t digit; isdigit(digit = take_byte(input));) {
        count = MIN(count * 10 + (digit - '0'), EXPANDED_SIZE_MAX);
    }
    struct bytes text = take_before(input, REPEAT_END);
    size_t room = EXPANDED_SIZE_MAX - MIN(out->size, EXPANDED_SIZE_MAX);
    size_t size = text.size == 0 ? 0 : MIN(count, room / text.size) * text.size;
    if (size > 0) {
        uint8_t *copies = memcpy(buffer_reserve(out, size), text.data, text.size);
        for (size_t done = text.size; done < size; done *= 2) {
            memcpy(copies + done, copies, MIN(done, size - done));
        }
        out->size += size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = BYTES_OF(data, size);
    AUTO_BUFFER expanded = {0};
    while (input.size > 0) {
        buffer_append(&expanded, take_before(&input, REPEAT_START));
        append_repeated(&input, &expanded);
    }
    AUTO_CUTTER exact = cutter_new(buffer_bytes(&expanded), false);
    cutter_next(&exact, &input);
    fuzz_one(input);
    return 0;
}

/* Leaves each count its last digit. */
static void shrink_repeats(uint8_t *data, size_t size)
{
    for (struct bytes rest = BYTES_OF(data, size); rest.size > 0;) {
        take_before(&rest, REPEAT_START);
        for (size_t at = size - rest.size;
             at + 1 < size && isdigit(data[at]) && isdigit(data[at + 1]); at++) {
            data[at] = '0';
        }
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    if (size == 0 || rand_r(&seed) % MUTATIONS_PER_REPEAT != 0) {
        size = LLVMFuzzerMutate(data, size, capacity);
        if (rand_r(&seed) % MUTATIONS_PER_LARGE_INPUT != 0) {
            shrink_repeats(data, size);
        }
        return size;
    }
    struct bytes rest = BYTES_OF(data, size);
    AUTO_BUFFER mutated = {0};
    buffer_append(&mutated, take_bytes(&rest, (size_t)rand_r(&seed) % size));
    /* Most limits are powers of two, and many count single bytes. */
    int count = (1 << rand_r(&seed) % COUNT_BITS) - 1;
    buffer_printf(&mutated, REPEAT_START "%d*", count + rand_r(&seed) % 3);
    size_t more = rand_r(&seed) % 2 == 0 ? 0 : (size_t)rand_r(&seed) % REPEATED_SIZE_MAX;
    buffer_append(&mutated, take_bytes(&rest, 1 + more));
    buffer_append_text(&mutated, REPEAT_END);
    buffer_append(&mutated, rest);
    size = MIN(mutated.size, capacity);
    memcpy(data, mutated.data, size);
    return size;
}
