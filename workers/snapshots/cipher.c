#include "cipher.h"

#include <endian.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>

enum {
    NONCE_SIZE = 12,
};

/* These calls fail only when memory runs out. */
static void must(bool succeeded)
{
    if (!succeeded) {
        abort();
    }
}

void cipher_init(struct cipher *cipher, struct bytes secret, struct bytes context)
{
    cipher->position = 0;
    must(HMAC(EVP_sha256(), secret.data, (int)secret.size, context.data, context.size, cipher->key,
              NULL) != NULL);
}

/* Writes as many bytes to `out` as `in` has. The caller finishes and frees the result. */
static EVP_CIPHER_CTX *transform(struct cipher *cipher, bool seal, struct bytes in, uint8_t *out)
{
    uint8_t nonce[NONCE_SIZE] = {0};
    uint64_t position = htole64(cipher->position);
    cipher->position++;
    memcpy(nonce, &position, sizeof(position));
    EVP_CIPHER_CTX *gcm = EVP_CIPHER_CTX_new();
    int size = 0;
    must(gcm != NULL && EVP_CipherInit(gcm, EVP_aes_256_gcm(), cipher->key, nonce, seal) == 1 &&
         EVP_CipherUpdate(gcm, out, &size, in.data, (int)in.size) == 1);
    return gcm;
}

void cipher_seal(struct cipher *cipher, struct bytes plain, struct buffer *out)
{
    uint8_t *sealed = buffer_reserve(out, plain.size + CIPHER_TAG_SIZE);
    uint8_t *tag = sealed + plain.size;
    EVP_CIPHER_CTX *gcm = transform(cipher, true, plain, sealed);
    int rest = 0;
    must(EVP_CipherFinal(gcm, tag, &rest) == 1 &&
         EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_GET_TAG, CIPHER_TAG_SIZE, tag) == 1);
    EVP_CIPHER_CTX_free(gcm);
    out->size += plain.size + CIPHER_TAG_SIZE;
}

bool cipher_open(struct cipher *cipher, struct bytes sealed, struct buffer *out)
{
    if (sealed.size < CIPHER_TAG_SIZE) {
        return false;
    }
    size_t size = sealed.size - CIPHER_TAG_SIZE;
    uint8_t tag[CIPHER_TAG_SIZE];
    memcpy(tag, sealed.data + size, sizeof(tag));
    uint8_t *plain = buffer_reserve(out, sealed.size);
    EVP_CIPHER_CTX *gcm = transform(cipher, false, BYTES_OF(sealed.data, size), plain);
    int rest = 0;
    bool authentic = EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_SET_TAG, sizeof(tag), tag) == 1 &&
                     EVP_CipherFinal(gcm, plain + size, &rest) == 1;
    EVP_CIPHER_CTX_free(gcm);
    out->size += authentic ? size : 0;
    return authentic;
}
