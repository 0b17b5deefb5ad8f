#include "digest.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/core/random.h"
#include "common/core/text.h"
#include "encoding.h"

static struct digest in_hex(const uint8_t raw[SHA256_DIGEST_LENGTH])
{
    AUTO_BUFFER hex = {0};
    hex_encode(BYTES_OF(raw, SHA256_DIGEST_LENGTH), &hex);
    struct digest digest;
    text_store(digest.hex, sizeof(digest.hex), buffer_text(&hex));
    return digest;
}

struct digest digest_sha256(struct bytes bytes)
{
    uint8_t raw[SHA256_DIGEST_LENGTH];
    return in_hex(SHA256(bytes.data, bytes.size, raw));
}

struct digest digest_hmac(struct bytes key, struct bytes bytes)
{
    uint8_t raw[SHA256_DIGEST_LENGTH];
    return in_hex(HMAC(EVP_sha256(), key.data, (int)key.size, bytes.data, bytes.size, raw, NULL));
}

struct digest digest_random(void)
{
    uint8_t raw[SHA256_DIGEST_LENGTH];
    random_fill(raw, sizeof(raw));
    return in_hex(raw);
}

bool secrets_equal(const char *left, const char *right)
{
    size_t length = strlen(left);
    return length == strlen(right) && CRYPTO_memcmp(left, right, length) == 0;
}
