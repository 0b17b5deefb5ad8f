/* A signature is "v1_" and the unpadded base64 of
 *
 *     SHA-256(path ":" operation ":" user ":" token [":" expiration]) */
#include "tokens.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

enum {
    EXPIRATION_LENGTH_MAX = 20,
};

struct signature {
    EVP_MD_CTX *before_token;
    EVP_MD_CTX *scratch;
    char after_token[EXPIRATION_LENGTH_MAX + sizeof(":")];
    uint8_t claimed[SHA256_DIGEST_LENGTH];
};

struct digest envd_token(const struct sandbox_record *sandbox)
{
    return digest_hmac(bytes_of_text(sandbox->spec.secret), bytes_of_text("envd"));
}

bool envd_token_opens(const struct sandbox_record *sandbox, const char *token)
{
    return token != NULL && !text_is_empty(sandbox->spec.secret) &&
           secrets_equal(token, envd_token(sandbox).hex);
}

static bool check_expiration(const char *text, uint64_t now_ms, struct error *err)
{
    if (text == NULL) {
        return true;
    }
    bool is_negative = text[0] == '-';
    uint64_t seconds = 0;
    if (strlen(text) > EXPIRATION_LENGTH_MAX ||
        !text_to_number(is_negative ? text + 1 : text, INT64_MAX, &seconds)) {
        return error_set(err, ERR_UNAUTHORIZED, "signature_expiration must be in Unix seconds");
    }
    /* Clients compare this wording. */
    return (!is_negative && seconds >= now_ms / 1000) ||
           error_set(err, ERR_UNAUTHORIZED, "signature is already expired");
}

static bool decode(const char *text, struct buffer *digest, struct error *err)
{
    const char *unpadded = text_after(text, "v1_");
    AUTO_FREE char *padded = text_format("%s=", unpadded == NULL ? "" : unpadded);
    return (base64_decode(bytes_of_text(padded), digest) && digest->size == SHA256_DIGEST_LENGTH) ||
           error_set(err, ERR_UNAUTHORIZED, "invalid signature");
}

static const char *or_empty(const char *text)
{
    return text == NULL ? "" : text;
}

struct signature *signature_read(const struct signed_url *url, uint64_t now_ms, struct error *err)
{
    AUTO_BUFFER claimed = {0};
    if (!decode(url->signature, &claimed, err) || !check_expiration(url->expiration, now_ms, err)) {
        return NULL;
    }
    struct signature *signature = NEW(struct signature);
    memcpy(signature->claimed, claimed.data, sizeof(signature->claimed));
    if (url->expiration != NULL) {
        AUTO_FREE char *suffix = text_format(":%s", url->expiration);
        text_store(signature->after_token, sizeof(signature->after_token), suffix);
    }
    AUTO_FREE char *prefix =
        text_format("%s:%s:%s:", or_empty(url->path), url->operation, or_empty(url->user));
    signature->before_token = EVP_MD_CTX_new();
    signature->scratch = EVP_MD_CTX_new();
    if (signature->before_token == NULL || signature->scratch == NULL ||
        EVP_DigestInit_ex(signature->before_token, EVP_sha256(), NULL) != 1 ||
        EVP_DigestUpdate(signature->before_token, prefix, strlen(prefix)) != 1) {
        signature_free(signature);
        error_set(err, ERR_INTERNAL, "cannot compute SHA-256");
        return NULL;
    }
    return signature;
}

bool signature_is_by(const struct signature *signature, const struct digest *token)
{
    EVP_MD_CTX *hash = signature->scratch;
    uint8_t expected[SHA256_DIGEST_LENGTH];
    return EVP_MD_CTX_copy_ex(hash, signature->before_token) == 1 &&
           EVP_DigestUpdate(hash, token->hex, strlen(token->hex)) == 1 &&
           EVP_DigestUpdate(hash, signature->after_token, strlen(signature->after_token)) == 1 &&
           EVP_DigestFinal_ex(hash, expected, NULL) == 1 &&
           CRYPTO_memcmp(expected, signature->claimed, sizeof(expected)) == 0;
}

void signature_free(void *signature)
{
    AUTO_FREE struct signature *owned = signature;
    EVP_MD_CTX_free(owned->before_token);
    EVP_MD_CTX_free(owned->scratch);
}
