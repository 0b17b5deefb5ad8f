/* A connection's first bytes, as the egress gateway screens them: TLS, HTTP or neither.
 *
 * A verdict never changes when more bytes come. And no server may be asked for a name that the
 * gateway did not see, so OpenSSL and our own HTTP reader stand in for servers. */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/http/reader.h"
#include "fuzz.h"
#include "sniff.h"

enum {
    NAME_OFFSET = 5, /* after the list's length, the name's type and its length */
};

static bool is_final(enum sniffed kind)
{
    return kind != SNIFFED_PART && kind != SNIFFED_TEXT;
}

static void check_prefixes(struct bytes input, const struct sniff *whole)
{
    AUTO_CUTTER pieces = cutter_new(input, true);
    size_t size = 0;
    for (struct bytes piece; cutter_next(&pieces, &piece);) {
        size += piece.size;
        AUTO_CUTTER exact = cutter_new(BYTES_OF(input.data, size), false);
        struct bytes prefix;
        cutter_next(&exact, &prefix);
        struct sniff early;
        sniff_bytes(prefix, &early);
        if (is_final(early.kind)) {
            assert(early.kind == whole->kind && text_equal(early.host, whole->host));
            return;
        }
    }
}

static int on_client_hello(SSL *server, int *alert, void *context)
{
    const struct sniff *sniff = SSL_get_app_data(server);
    const uint8_t *data = NULL;
    size_t size = 0;
    if (sniff->kind != SNIFFED_MALFORMED &&
        SSL_client_hello_get0_ext(server, TLSEXT_TYPE_server_name, &data, &size) == 1) {
        assert(sniff->kind == SNIFFED_TLS && size > NAME_OFFSET);
        char host[HOST_NAME_SIZE_MAX + 1];
        host_normalise(bytes_after(BYTES_OF(data, size), NAME_OFFSET), host);
        assert(text_equal(host, sniff->host));
    }
    return SSL_CLIENT_HELLO_RETRY;
}

static void compare_with_openssl(struct bytes input, struct sniff *sniff)
{
    static SSL_CTX *context;
    if (context == NULL) {
        context = SSL_CTX_new(TLS_server_method());
        SSL_CTX_set_client_hello_cb(context, on_client_hello, NULL);
    }
    SSL *server = SSL_new(context);
    SSL_set_app_data(server, sniff);
    SSL_set_bio(server, BIO_new_mem_buf(input.data, (int)input.size), BIO_new(BIO_s_null()));
    SSL_accept(server);
    SSL_free(server);
    ERR_clear_error();
}

static bool is_request(struct bytes input)
{
    struct http_reader reader = {.direction = HTTP_REQUESTS};
    struct bytes body;
    struct error err;
    enum http_event event = http_reader_next(&reader, &input, &body, &err);
    http_reader_free(&reader);
    return event == HTTP_EVENT_HEAD;
}

void fuzz_one(struct bytes input)
{
    input.size = MIN(input.size, SNIFF_SIZE_MAX);
    input = bytes_after(input, sniff_postgres_prelude(input));
    struct sniff sniff;
    sniff_bytes(input, &sniff);
    assert(strlen(sniff.host) <= HOST_NAME_SIZE_MAX && strpbrk(sniff.host, " \r\n") == NULL);
    check_prefixes(input, &sniff);
    if (input.size > 0 && input.data[0] >= SSL3_RT_CHANGE_CIPHER_SPEC &&
        input.data[0] <= SSL3_RT_APPLICATION_DATA) {
        compare_with_openssl(input, &sniff);
    } else if (is_request(input)) {
        assert(sniff.kind == SNIFFED_HTTP);
    }
}
