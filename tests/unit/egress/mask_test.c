#include "http/mask.h"

#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "http/borders.h"
#include "unit.h"

static const char SECRET[] = "sk/\"k3y\"+ab>?>?z";

#define AUTO_MASK __attribute__((cleanup(mask_free))) struct mask

static char *mask_in_pieces(const char *text, size_t piece_size)
{
    AUTO_MASK mask = {0};
    AUTO_BUFFER out = {0};
    mask_add(&mask, SECRET);
    mask_add(&mask, "another");
    for (struct bytes rest = bytes_of_text(text); rest.size > 0;) {
        size_t size = MIN(rest.size, piece_size);
        buffer_append(&out, mask_feed(&mask, BYTES_OF(rest.data, size)));
        rest = bytes_after(rest, size);
    }
    buffer_append(&out, mask_release(&mask));
    return text_copy(buffer_text(&out));
}

static void masks_every_form_however_it_is_split(void **state)
{
    static const char *const cases[][2] = {
        {"a sk/\"k3y\"+ab>?>?z b", "a **************** b"},
        {"sk/\"k3y\"+ab>?>?zanotheranother", "******************************"},
        {"sk/\"k3y\"+ab>?>?\nanothe", "sk/\"k3y\"+ab>?>?\nanothe"},
        {"?k=sk%2F%22k3y%22%2Bab%3E%3F%3E%3Fz&", "?k=********************************&"},
        {"\"sk/\\\"k3y\\\"+ab>?>?z\"", "\"******************\""},
        {"\"sk\\/\\\"k3y\\\"+ab>?>?z\"", "\"*******************\""},
        /* In base64, after nothing, one byte and two; and in its alphabet for URLs. */
        {"c2svImszeSIrYWI+Pz4/eg==", "*********************g=="},
        {"OnNrLyJrM3kiK2FiPj8+P3o=", "On********************o="},
        {"dTpzay8iazN5IithYj4/Pj96", "dTp*********************"},
        {"c2svImszeSIrYWI-Pz4_eg==", "*********************g=="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t size = 1; size <= strlen(cases[i][0]); size++) {
            AUTO_FREE char *masked = mask_in_pieces(cases[i][0], size);
            assert_string_equal(masked, cases[i][1]);
        }
    }
}

static size_t given_at_once(const char *text)
{
    AUTO_MASK mask = {0};
    mask_add(&mask, SECRET);
    return mask_feed(&mask, bytes_of_text(text)).size;
}

static void holds_back_no_whole_line(void **state)
{
    assert_int_equal(given_at_once("data: sk/\n\n"), strlen("data: sk/\n\n"));
    assert_int_equal(given_at_once("one\r\ntwo"), strlen("one\r\n"));
}

static void what_is_held_back_does_not_confirm_a_guess(void **state)
{
    assert_int_equal(given_at_once("a long line of an echo, which ends in a guess: sk/\"k"),
                     given_at_once("a long line of an echo, which ends in a guess: wrong"));
}

static void masks_the_rest_of_a_secret_whose_start_was_released(void **state)
{
    AUTO_MASK mask = {0};
    mask_add(&mask, "0123456789");
    assert_int_equal(mask_feed(&mask, bytes_of_text("012")).size, 0);
    assert_true(mask_is_holding(&mask));
    assert_int_equal(mask_release(&mask).size, 3);
    assert_false(mask_is_holding(&mask));
    AUTO_FREE char *rest = text_of_bytes(mask_feed(&mask, bytes_of_text("3456789!\n")));
    assert_string_equal(rest, "*******!\n");
}

static void finds_a_value_that_has_lost_its_blanks(void **state)
{
    AUTO_MASK mask = {0};
    mask_add(&mask, " pasted-key\t ");
    AUTO_FREE char *text = mask_text(&mask, "[pasted-key]");
    assert_string_equal(text, "[**********]");
}

static void leaves_short_values_alone(void **state)
{
    AUTO_MASK mask = {0};
    mask_add(&mask, "12345");
    AUTO_FREE char *text = mask_text(&mask, "12345");
    assert_string_equal(text, "12345");
}

/* A byte at a time: exactly the last of each frame is a border. */
static void assert_borders(enum framing framing, struct bytes head, size_t payload_size)
{
    struct borders borders = {.framing = framing};
    size_t size = head.size + payload_size;
    for (size_t i = 0; i < 2 * size; i++) {
        uint8_t byte = i % size < head.size ? head.data[i % size] : 'x';
        struct bytes input = BYTES_OF(&byte, 1);
        struct bytes taken;
        assert_int_equal(borders_take(&borders, &input, &taken), i % size == size - 1);
        assert_int_equal(taken.size, 1);
    }
}

static void finds_where_messages_end(void **state)
{
    assert_borders(FRAMING_GRPC, BYTES_OF("\0\0\0\1\2", 5), 258);
    assert_borders(FRAMING_GRPC, BYTES_OF("\0\0\0\0\0", 5), 0);
    assert_borders(FRAMING_WEBSOCKET, BYTES_OF("\x89\0", 2), 0);
    assert_borders(FRAMING_WEBSOCKET, BYTES_OF("\x81\x7d", 2), 125);
    assert_borders(FRAMING_WEBSOCKET, BYTES_OF("\x81\x7e\1\0", 4), 256);
    assert_borders(FRAMING_WEBSOCKET, BYTES_OF("\x82\x7f\0\0\0\0\0\1\0\1", 10), 65537);

    struct borders borders = {.framing = FRAMING_WEBSOCKET};
    struct bytes input = bytes_of_text("\x81\1x\x81\2yy\x81\3z");
    struct bytes taken;
    assert_true(borders_take(&borders, &input, &taken));
    assert_int_equal(taken.size, 7);
    assert_false(borders_take(&borders, &input, &taken));
    assert_int_equal(input.size, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_every_form_however_it_is_split),
        cmocka_unit_test(holds_back_no_whole_line),
        cmocka_unit_test(what_is_held_back_does_not_confirm_a_guess),
        cmocka_unit_test(masks_the_rest_of_a_secret_whose_start_was_released),
        cmocka_unit_test(finds_a_value_that_has_lost_its_blanks),
        cmocka_unit_test(leaves_short_values_alone),
        cmocka_unit_test(finds_where_messages_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
