/* A sealed text is one byte of format, a random nonce, GCM's tag, and the ciphertext. */
#include "seal.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"

enum {
    FORMAT = 1,
    KEY_SIZE = 32,
    KEY_FILE_MAX = 256,
    NONCE_SIZE = 12,
    TAG_SIZE = 16,
    NONCE_OFFSET = 1,
    TAG_OFFSET = NONCE_OFFSET + NONCE_SIZE,
    TEXT_OFFSET = TAG_OFFSET + TAG_SIZE,
};

static uint8_t key[KEY_SIZE];
static bool has_key;

bool seal_setup(struct error *err)
{
    if (text_is_empty(settings.secrets_key) || text_equal(settings.secrets_key, "none")) {
        return true;
    }
    AUTO_BUFFER content = {0};
    if (!file_read(settings.secrets_key, KEY_FILE_MAX, &content, err)) {
        return error_wrap(err, "--secrets-key");
    }
    const char *text = buffer_text(&content);
    AUTO_FREE char *digits = text_of_bytes(BYTES_OF(text, strcspn(text, " \t\r\n")));
    size_t size = 0;
    has_key = OPENSSL_hexstr2buf_ex(key, sizeof(key), &size, digits, '\0') == 1 && size == KEY_SIZE;
    return has_key || error_set(err, ERR_INVALID,
                                "--secrets-key: %s must hold 64 hex digits, such as `openssl rand "
                                "-hex 32` prints",
                                settings.secrets_key);
}

bool seal_check_key(struct error *err)
{
    return has_key || error_set(err, ERR_PRECONDITION,
                                "this cluster cannot keep secrets: its operator must start the "
                                "brokers with --secrets-key");
}

/* Writes as many bytes as `input` has. Encrypting fills `tag`, and decrypting checks it. */
static bool run_cipher(bool encrypts, const uint8_t *nonce, const char *purpose, struct bytes input,
                       uint8_t *output, uint8_t *tag)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    struct bytes bound = bytes_of_text(purpose);
    int size = 0;
    bool is_sound =
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, nonce, encrypts) == 1 &&
        EVP_CipherUpdate(cipher, NULL, &size, bound.data, (int)bound.size) == 1 &&
        EVP_CipherUpdate(cipher, output, &size, input.data, (int)input.size) == 1 &&
        (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag) == 1) &&
        EVP_CipherFinal_ex(cipher, output + size, &size) == 1 &&
        (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag) == 1);
    EVP_CIPHER_CTX_free(cipher);
    return is_sound;
}

void seal_text(const char *purpose, const char *text, struct buffer *out)
{
    struct bytes plain = bytes_of_text(text);
    uint8_t *sealed = buffer_reserve(out, TEXT_OFFSET + plain.size);
    sealed[0] = FORMAT;
    random_fill(sealed + NONCE_OFFSET, NONCE_SIZE);
    if (!has_key || !run_cipher(true, sealed + NONCE_OFFSET, purpose, plain, sealed + TEXT_OFFSET,
                                sealed + TAG_OFFSET)) {
        abort(); /* with a key, only a lack of memory */
    }
    out->size += TEXT_OFFSET + plain.size;
}

char *seal_open(const char *purpose, struct bytes sealed, struct error *err)
{
    if (!seal_check_key(err)) {
        return NULL;
    }
    if (sealed.size < TEXT_OFFSET || sealed.data[0] != FORMAT) {
        error_set(err, ERR_PRECONDITION, "it is stored in a format that this Warren does not know");
        return NULL;
    }
    struct bytes ciphertext = bytes_after(sealed, TEXT_OFFSET);
    AUTO_FREE char *text = NEW_ARRAY(char, ciphertext.size + 1);
    uint8_t tag[TAG_SIZE];
    memcpy(tag, sealed.data + TAG_OFFSET, TAG_SIZE);
    if (!run_cipher(false, sealed.data + NONCE_OFFSET, purpose, ciphertext, (uint8_t *)text, tag)) {
        error_set(err, ERR_PRECONDITION,
                  "it was stored under another --secrets-key than the broker has, or is damaged");
        return NULL;
    }
    return TAKE(text);
}
