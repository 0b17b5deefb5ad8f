/* The parsers of what a guest sends first: TLS, HTTP and DNS. */
#include <stdlib.h>

#include "common/core/memory.h"
#include "cursor.h"
#include "dns_message.h"
#include "sniff.h"
#include "unit.h"

#define LITERAL(text) BYTES_OF(text, sizeof(text) - 1)
#define SNI_A                  \
    "\0\0\0\x0b\0\x09\0\0\x06" \
    "A.test"
#define QUERY_OK               \
    "\0\7\1\0\0\1\0\0\0\0\0\0" \
    "\2Ok\4test\0"             \
    "\0\1\0\1"

static struct sniff sniff;

/* From memory of its exact size, so that a sanitizer sees any read past its end. */
static enum sniffed kind_of(struct bytes first)
{
    AUTO_FREE uint8_t *exact = memory_resize(NULL, first.size + (first.size == 0));
    memcpy(exact, first.data, first.size);
    sniff_bytes(BYTES_OF(exact, first.size), &sniff);
    return sniff.kind;
}

static struct buffer hello_with(struct bytes extensions, size_t record_size)
{
    static const uint8_t version_and_random[34] = {3, 3};
    const struct bytes middle = LITERAL("\0"
                                        "\0\2\x13\1"
                                        "\1\0");
    AUTO_BUFFER message = {0};
    buffer_append_number(&message, 1, 1);
    buffer_append_number(&message, sizeof(version_and_random) + middle.size + 2 + extensions.size,
                         3);
    buffer_append(&message, BYTES_OF(version_and_random, sizeof(version_and_random)));
    buffer_append(&message, middle);
    buffer_append_number(&message, extensions.size, 2);
    buffer_append(&message, extensions);
    struct buffer records = {0};
    while (message.size > 0) {
        size_t size = message.size < record_size ? message.size : record_size;
        buffer_append(&records, LITERAL("\x16\3\1"));
        buffer_append_number(&records, size, 2);
        buffer_append(&records, BYTES_OF(message.data, size));
        buffer_consume(&message, size);
    }
    return records;
}

static enum sniffed kind_of_hello(struct bytes extensions)
{
    AUTO_BUFFER hello = hello_with(extensions, 1000);
    return kind_of(buffer_bytes(&hello));
}

static void reads_a_hello_however_it_is_cut(void **state)
{
    for (size_t record_size = 1; record_size < 70; record_size++) {
        AUTO_BUFFER hello = hello_with(LITERAL(SNI_A), record_size);
        for (size_t size = 0; size < hello.size; size++) {
            assert_int_equal(kind_of(BYTES_OF(hello.data, size)), SNIFFED_PART);
        }
        assert_int_equal(kind_of(buffer_bytes(&hello)), SNIFFED_TLS);
        assert_string_equal(sniff.host, "a.test");
    }
}

static void takes_no_hello_that_could_name_two_hosts(void **state)
{
    assert_int_equal(kind_of_hello(LITERAL(SNI_A SNI_A)), SNIFFED_MALFORMED);
    assert_int_equal(kind_of_hello(LITERAL("\0\0\0\x0a\0\x08\0\0\1a\0\0\1b")), SNIFFED_MALFORMED);
    assert_int_equal(kind_of_hello(LITERAL(SNI_A "\0\1\0\5")), SNIFFED_MALFORMED);
    assert_int_equal(kind_of(LITERAL("\x15\3\3\0\2\1\0")), SNIFFED_MALFORMED);
    assert_int_equal(kind_of_hello(LITERAL("\0\0\0\x08\0\x06\0\0\3a\0b")), SNIFFED_TLS);
    assert_string_equal(sniff.host, "?");
    assert_int_equal(kind_of_hello(LITERAL(SNI_A "\xfe\x0d\0\0")), SNIFFED_TLS);
    assert_true(sniff.hides_name);
}

static void tells_http_from_the_rest(void **state)
{
    static const struct {
        const char *first;
        enum sniffed kind;
        const char *host;
    } cases[] = {
        {"GET / HTTP/1.1\r\nA: b\r\nhOsT:  A.test.:80\r\n", SNIFFED_HTTP, "a.test"},
        {"GET / HTTP/1.1\r\nHost: [::1]:80\r\n", SNIFFED_HTTP, "::1"},
        {"\r\n get\t/ http/1.0\n\n", SNIFFED_HTTP, ""},
        {"PRI * HTTP/2.0\r\n\r\n", SNIFFED_HTTP, ""},
        {"GET http://b.test/\r\n", SNIFFED_HTTP, ""},
        {"GET / HTTP/1.1\r\nHost: a.te", SNIFFED_PART, ""},
        {"POST /a", SNIFFED_PART, ""},
        {"hello", SNIFFED_TEXT, ""},
        {"\r\n", SNIFFED_TEXT, ""},
        {"EHLO a.test\r\n", SNIFFED_OTHER, ""},
        {"SSH-2.0-OpenSSH_9.2 Debian\r\n", SNIFFED_OTHER, ""},
        {"*1\r\n$4\r\nPING\r\n", SNIFFED_OTHER, ""},
        {"{\"a\": \"HTTP/1.1\"}", SNIFFED_OTHER, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(kind_of(bytes_of_text(cases[i].first)), cases[i].kind);
        assert_string_equal(sniff.host, cases[i].host);
    }
    static uint8_t endless[SNIFF_SIZE_MAX];
    memset(endless, '\n', sizeof(endless));
    assert_int_equal(kind_of(BYTES_OF(endless, sizeof(endless))), SNIFFED_MALFORMED);
    memset(endless, 'A', sizeof(endless));
    assert_int_equal(kind_of(BYTES_OF(endless, sizeof(endless))), SNIFFED_OTHER);
}

static void reads_only_plain_queries(void **state)
{
    struct dns_query query;
    assert_true(dns_query_parse(LITERAL(QUERY_OK), &query));
    assert_string_equal(query.name, "ok.test");
    assert_int_equal(query.fault, ns_r_noerror);
    assert_true(dns_query_parse(LITERAL("\0\7\1\0\0\1\0\0\0\0\0\0"
                                        "\x07ok.test\0\0\1\0\1"),
                                &query));
    assert_string_equal(query.name, "ok?test");
    assert_true(dns_query_parse(LITERAL("\0\7\1\0\0\1\0\0\0\0\0\0"
                                        "\xc0\x0c\0\1\0\1"),
                                &query));
    assert_int_equal(query.fault, ns_r_formerr);
    assert_false(dns_query_parse(LITERAL("\0\7\x81\0\0\1\0\0\0\0\0\0"
                                         "\0\0\1\0\1"),
                                 &query));
}

static void bounds_a_querys_name(void **state)
{
    for (size_t labels = 126; labels < 130; labels++) {
        AUTO_BUFFER packet = {0};
        buffer_append(&packet, BYTES_OF(QUERY_OK, NS_HFIXEDSZ));
        for (size_t i = 0; i < labels; i++) {
            buffer_append(&packet, LITERAL("\1z"));
        }
        buffer_append(&packet, LITERAL("\0\0\1\0\1"));
        struct dns_query query;
        assert_true(dns_query_parse(buffer_bytes(&packet), &query));
        assert_int_equal(query.fault, labels <= 127 ? ns_r_noerror : ns_r_formerr);
    }
}

static void survives_any_one_wrong_byte(void **state)
{
    AUTO_BUFFER hello = hello_with(LITERAL(SNI_A), 40);
    const struct bytes seeds[] = {buffer_bytes(&hello), LITERAL(QUERY_OK),
                                  LITERAL("GET / HTTP/1.1\r\nHost: [a]:1\r\n\r\n")};
    for (size_t seed = 0; seed < COUNT_OF(seeds); seed++) {
        size_t size = seeds[seed].size;
        AUTO_FREE uint8_t *changed = memory_resize(NULL, size);
        for (size_t round = 0; round < size * 256; round++) {
            memcpy(changed, seeds[seed].data, size);
            changed[round / 256] = (uint8_t)round;
            kind_of(BYTES_OF(changed, size));
            assert_null(strpbrk(sniff.host, " \r\nA"));
            struct dns_query query;
            dns_query_parse(BYTES_OF(changed, size), &query);
            assert_true(query.question_size <= size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_hello_however_it_is_cut),
        cmocka_unit_test(takes_no_hello_that_could_name_two_hosts),
        cmocka_unit_test(tells_http_from_the_rest),
        cmocka_unit_test(reads_only_plain_queries),
        cmocka_unit_test(bounds_a_querys_name),
        cmocka_unit_test(survives_any_one_wrong_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
