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

bool digest_is_valid(const char *text)
{
    size_t length = sizeof(struct digest) - 1;
    return text != NULL && strspn(text, "0123456789abcdef") == length && text[length] == '\0';
}

struct hasher *hasher_new(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    return (struct hasher *)context;
}

void hasher_add(struct hasher *hasher, struct bytes bytes)
{
    EVP_DigestUpdate((EVP_MD_CTX *)hasher, bytes.data, bytes.size);
}

struct digest hasher_finish(struct hasher *hasher)
{
    uint8_t raw[SHA256_DIGEST_LENGTH];
    EVP_DigestFinal_ex((EVP_MD_CTX *)hasher, raw, NULL);
    return in_hex(raw);
}

void hasher_free(void *hasher)
{
    EVP_MD_CTX_free(hasher);
}
