#include "handshake.h"

#include <http_parser.h>
#include <openssl/sha.h>
#include <string.h>

#include "answer.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

enum {
    NONCE_SIZE = 16,
    RESPONSE_MAX = 64 * KIB,
};

static const char protocol_guid[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

static struct handshake expect_proof_of(const char *key)
{
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "%s%s", key, protocol_guid);
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA1(text.data, text.size, digest);
    AUTO_BUFFER proof = {0};
    base64_encode(BYTES_OF(digest, sizeof(digest)), &proof);
    struct handshake handshake;
    text_store(handshake.proof, sizeof(handshake.proof), buffer_text(&proof));
    return handshake;
}

struct handshake handshake_begin(const char *url, const char *token, const char *header,
                                 struct buffer *request)
{
    uint8_t nonce[NONCE_SIZE];
    random_fill(nonce, sizeof(nonce));
    AUTO_BUFFER key = {0};
    base64_encode(BYTES_OF(nonce, sizeof(nonce)), &key);

    const char *host = strstr(url, "://") + strlen("://");
    int host_length = (int)strcspn(host, "/");
    buffer_printf(request,
                  "GET %s HTTP/1.1\r\n"
                  "Host: %.*s\r\n"
                  "User-Agent: warren/" WARREN_VERSION "\r\n"
                  "Authorization: Bearer %s\r\n"
                  "Connection: Upgrade\r\n"
                  "Upgrade: websocket\r\n"
                  "Sec-WebSocket-Version: 13\r\n"
                  "Sec-WebSocket-Key: %s\r\n",
                  host + host_length, host_length, host, token, buffer_text(&key));
    if (header != NULL) {
        buffer_printf(request, "%s\r\n", header);
    }
    buffer_append_text(request, "\r\n");
    return expect_proof_of(buffer_text(&key));
}

struct response {
    struct buffer body;
    bool complete;
};

static int on_body(http_parser *parser, const char *data, size_t size)
{
    struct response *response = parser->data;
    buffer_append(&response->body, BYTES_OF(data, size));
    return 0;
}

static int on_complete(http_parser *parser)
{
    struct response *response = parser->data;
    response->complete = true;
    return 0;
}

enum handshake_state handshake_read(const struct handshake *handshake, struct buffer *received,
                                    struct error *err)
{
    static const http_parser_settings callbacks = {.on_body = on_body,
                                                   .on_message_complete = on_complete};
    struct response response = {0};
    http_parser parser = {.data = &response};
    http_parser_init(&parser, HTTP_RESPONSE);
    size_t used =
        http_parser_execute(&parser, &callbacks, (const char *)received->data, received->size);
    AUTO_BUFFER body = response.body;

    if (!response.complete && parser.http_errno == HPE_OK && received->size <= RESPONSE_MAX) {
        return HANDSHAKE_INCOMPLETE;
    }
    if (parser.status_code != HTTP_STATUS_SWITCHING_PROTOCOLS) {
        answer_refusal(parser.status_code, buffer_bytes(&body), err);
        return HANDSHAKE_FAILED;
    }
    if (!parser.upgrade ||
        memmem(received->data, used, handshake->proof, strlen(handshake->proof)) == NULL) {
        error_set(err, ERR_PROTOCOL, "the server's WebSocket handshake is wrong");
        return HANDSHAKE_FAILED;
    }
    buffer_consume(received, used);
    return HANDSHAKE_ACCEPTED;
}
