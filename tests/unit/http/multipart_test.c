#include "common/http/multipart.h"
#include "splits.h"

#define NAMED "--bound\r\nContent-Disposition: form-data; name=a"
#define CLOSING "\r\n--bound--\r\n"

static const char *or_dash(const char *text)
{
    return text == NULL ? "-" : text;
}

static void transcribe(struct pieces *pieces, struct buffer *out)
{
    struct error err;
    struct multipart *form = multipart_new("Multipart/Form-Data; a=b; boundary=\"bound\"", &err);
    struct bytes input = NO_BYTES;
    struct bytes data;
    enum multipart_event event = MULTIPART_NEED_MORE;
    while (event != MULTIPART_FAILED &&
           (event != MULTIPART_NEED_MORE || next_piece(pieces, &input))) {
        event = multipart_next(form, &input, &data, &err);
        if (event == MULTIPART_PART) {
            const struct multipart_part *part = multipart_part(form);
            buffer_printf(out, "[%s %s %s]", part->name, or_dash(part->filename),
                          or_dash(part->content_type));
        } else if (event == MULTIPART_DATA) {
            buffer_append(out, data);
        } else if (event == MULTIPART_PART_END) {
            buffer_append_text(out, "[end]");
        }
    }
    if (event == MULTIPART_FAILED) {
        buffer_append_text(out, err.code == ERR_TOO_LARGE ? "[too large]" : "[invalid]");
    } else if (!multipart_finish(form, &err)) {
        buffer_append_text(out, "[cut]");
    }
    multipart_free(form);
}

static const char FORM[] =
    "preamble\r\n--bound \r\n"
    "content-disposition: form-data; name=\"file\"; filename=\"/tmp/a b;é.txt\"\r\n"
    "Content-Type: text/plain\r\nX-Other: 1\r\n\r\n"
    "one\r\n" NAMED "\r\n\r\n" CLOSING "epilogue";

static void reads_parts(void **state)
{
    assert_every_split(transcribe, LITERAL(FORM),
                       "[file /tmp/a b;é.txt text/plain]one[end][a - -][end]");
    assert_every_split(transcribe, LITERAL("--bound--"), "");
}

static void reads_damaged_forms_alike_at_any_split(void **state)
{
    assert_damage_is_read_alike(transcribe, LITERAL(FORM));
}

static void keeps_data_that_resembles_the_delimiter(void **state)
{
#define DATA "\r\r\n\r\n-\r\n--boun\r\n--bounD--bound\n--bound\r\n--boun\r"
    assert_every_split(transcribe, LITERAL(NAMED "\r\n\r\n" DATA CLOSING), "[a - -]" DATA "[end]");
}

static void undoes_the_escapes_in_a_filename(void **state)
{
    static const char *const cases[][2] = {
        {"\"a%22b%0Ac%0D\"", "a\"b\nc\r"}, {"\"100%25 a%20b\"", "100%25 a%20b"},
        {"\"a\\\"b\\\\c\"", "a\"b\\c"},    {"\"C:\\dir\"", "C:\\dir"},
        {"bare.txt ; size=1", "bare.txt"}, {"\"\"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *form = text_format(NAMED "; filename=%s\r\n\r\n" CLOSING, cases[i][0]);
        AUTO_FREE char *expected = text_format("[a %s -][end]", cases[i][1]);
        assert_every_split(transcribe, bytes_of_text(form), expected);
    }
}

static void notices_a_form_that_is_cut_short(void **state)
{
    assert_every_split(transcribe, LITERAL("no boundary at all"), "[cut]");
    assert_every_split(transcribe, LITERAL(NAMED "\r\n\r\nhi\r\n--bou"), "[a - -]hi[cut]");
    assert_every_split(transcribe, LITERAL(NAMED "\r\n\r\nhi\r\n--bound-"), "[a - -]hi[end][cut]");
}

static void refuses_malformed_parts(void **state)
{
    static const char *const forms[] = {
        "--bound\r\n\r\n",
        "--boundary\r\n",
        "--bound\r\nno colon\r\n",
        "--bound\r\nContent-Disposition: attachment; name=a\r\n",
        "--bound\r\nContent-Disposition: form-data; filename=a\r\n",
        (NAMED "\n"),
        (NAMED "; filename=\"open\r\n"),
        (NAMED "; filename=\"a\"b\"\r\n"),
        (NAMED "\r\nContent-Disposition: form-data; name=b\r\n"),
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_every_split(transcribe, bytes_of_text(forms[i]), "[invalid]");
    }
    assert_every_split(transcribe, LITERAL(NAMED "; filename=\"a\0b\"\r\n"), "[invalid]");
}

static void bounds_the_headers_of_a_part(void **state)
{
    AUTO_FREE char *form = text_format(NAMED "%*s", (int)MIB, "");
    AUTO_FREE char *transcript = transcript_of(transcribe, bytes_of_text(form), KIB, KIB);
    assert_string_equal(transcript, "[too large]");
}

static void needs_its_media_type_and_a_boundary(void **state)
{
    static const struct {
        const char *type;
        enum error_code code;
    } cases[] = {
        {NULL, ERR_BAD_MEDIA_TYPE},
        {"multipart/mixed; boundary=a", ERR_BAD_MEDIA_TYPE},
        {"multipart/form-data", ERR_INVALID},
        {"multipart/form-data; boundary=", ERR_INVALID},
        {"multipart/form-data; boundary=\"a%0Db\"", ERR_INVALID},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_null(multipart_new(cases[i].type, &err));
        assert_int_equal(err.code, cases[i].code);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_parts),
        cmocka_unit_test(reads_damaged_forms_alike_at_any_split),
        cmocka_unit_test(keeps_data_that_resembles_the_delimiter),
        cmocka_unit_test(undoes_the_escapes_in_a_filename),
        cmocka_unit_test(notices_a_form_that_is_cut_short),
        cmocka_unit_test(refuses_malformed_parts),
        cmocka_unit_test(bounds_the_headers_of_a_part),
        cmocka_unit_test(needs_its_media_type_and_a_boundary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
