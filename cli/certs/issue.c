#include "issue.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"

enum {
    VALID_DAYS = 3650,
    /* Hosts' clocks differ. */
    BACKDATED_DAYS = 1,
};

#define AUTO(release) __attribute__((cleanup(release)))

static void release_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static void release_certificate(X509 **certificate)
{
    X509_free(*certificate);
}

static void release_bio(BIO **bio)
{
    BIO_free(*bio);
}

static bool extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension != NULL && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    return added;
}

static bool describe(X509 *certificate, const char *name, EVP_PKEY *key, X509 *issuer)
{
    uint64_t serial = 0;
    random_fill(&serial, sizeof(serial));
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                      (const uint8_t *)name, -1, -1, 0) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_set_pubkey(certificate, key);
}

static bool set_purpose(X509 *certificate, const char *name, X509 *issuer)
{
    if (issuer == certificate) {
        return extend(certificate, issuer, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
               extend(certificate, issuer, NID_key_usage, "critical,keyCertSign");
    }
    AUTO_FREE char *alternative = text_format("DNS:%s", name);
    return extend(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
           extend(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
           extend(certificate, issuer, NID_ext_key_usage, "serverAuth,clientAuth") &&
           extend(certificate, issuer, NID_subject_alt_name, alternative);
}

static bool drain(BIO *bio, struct buffer *out)
{
    char *data = NULL;
    long size = BIO_get_mem_data(bio, &data);
    buffer_append(out, BYTES_OF(data, (size_t)size));
    return BIO_reset(bio) == 1;
}

static bool certify(const char *name, X509 *issuer, EVP_PKEY *issuer_key, struct identity *identity)
{
    AUTO(release_key) EVP_PKEY *key = EVP_EC_gen("P-256");
    AUTO(release_certificate) X509 *certificate = X509_new();
    AUTO(release_bio) BIO *pem = BIO_new(BIO_s_mem());
    X509 *signer = issuer == NULL ? certificate : issuer;
    return key != NULL && certificate != NULL && pem != NULL &&
           describe(certificate, name, key, signer) && set_purpose(certificate, name, signer) &&
           X509_sign(certificate, issuer == NULL ? key : issuer_key, EVP_sha256()) > 0 &&
           PEM_write_bio_X509(pem, certificate) && drain(pem, &identity->certificate) &&
           PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL) &&
           drain(pem, &identity->key);
}

static bool certify_under(const char *name, const struct identity *issuer,
                          struct identity *identity)
{
    AUTO(release_bio) BIO *key_pem = BIO_new_mem_buf(issuer->key.data, (int)issuer->key.size);
    AUTO(release_bio)
    BIO *pem = BIO_new_mem_buf(issuer->certificate.data, (int)issuer->certificate.size);
    if (key_pem == NULL || pem == NULL) {
        return false;
    }
    AUTO(release_key) EVP_PKEY *key = PEM_read_bio_PrivateKey(key_pem, NULL, NULL, "");
    AUTO(release_certificate) X509 *certificate = PEM_read_bio_X509(pem, NULL, NULL, "");
    return key != NULL && certificate != NULL && certify(name, certificate, key, identity);
}

bool identity_issue(const char *name, const struct identity *issuer, struct identity *identity,
                    struct error *err)
{
    if (issuer == NULL ? certify(name, NULL, NULL, identity)
                       : certify_under(name, issuer, identity)) {
        return true;
    }
    return error_set(err, ERR_INVALID, "cannot make a certificate for `%s`: %s", name,
                     ERR_error_string(ERR_get_error(), NULL));
}

void identity_free(struct identity *identity)
{
    buffer_free(&identity->key);
    buffer_free(&identity->certificate);
}
