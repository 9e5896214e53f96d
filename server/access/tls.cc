#include "server/access/tls.h"

#include <openssl/pem.h>

#include <memory>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"

namespace nightjar {
namespace {

// Keeps the file's text, and gives the first object of that kind in it.
template <class Object>
absl::StatusOr<std::shared_ptr<Object>> ReadPem(const std::string& path, std::string_view kind,
                                                Object* (*parse)(BIO*, Object**, pem_password_cb*, void*),
                                                void (*release)(Object*), std::string* text) {
  NIGHTJAR_ASSIGN_OR_RETURN(*text, ReadShortText(path, kMostTextFileBytes));
  if (text->find("-----BEGIN") == std::string::npos) return BadInput("{}: it is not PEM", path);
  const std::shared_ptr<BIO> source(BIO_new_mem_buf(text->data(), static_cast<int>(text->size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };  // or it would ask at the terminal
  std::shared_ptr<Object> object(parse(source.get(), nullptr, no_password, nullptr), release);
  if (!object) return BadInput("{}: it holds no {}", path, kind);
  return object;
}

}  // namespace

absl::StatusOr<Tls> ReadTls(const std::string& certificate, const std::string& key,
                            const std::string& client_authority) {
  Tls tls;
  NIGHTJAR_ASSIGN_OR_RETURN(
      const auto own, ReadPem(certificate, "certificate", PEM_read_bio_X509, X509_free, &tls.certificate));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto secret, ReadPem(key, "private key without a password",
                                                       PEM_read_bio_PrivateKey, EVP_PKEY_free, &tls.key));
  if (X509_check_private_key(own.get(), secret.get()) != 1) {
    return BadInput("{}: it is not the key of {}", key, certificate);
  }
  if (!client_authority.empty()) {
    NIGHTJAR_RETURN_IF_ERROR(
        ReadPem(client_authority, "certificate", PEM_read_bio_X509, X509_free, &tls.client_authority)
            .status());
  }
  return tls;
}

}  // namespace nightjar
