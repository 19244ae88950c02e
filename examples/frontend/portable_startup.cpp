// Linked only into the static programs that cmake/package.sh makes. Their glibc and OpenSSL were built for one
// distribution and run on any, so before `main` they are told what to use of the host's and what to leave alone.

#include <nss.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <cstdlib>
#include <initializer_list>

namespace speedmatrix::frontend {
namespace {

bool is_set_in_environment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

void find_system_certificates() {
  if (is_set_in_environment("SSL_CERT_FILE") || is_set_in_environment("SSL_CERT_DIR")) return;
  for (const char* bundle : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // RHEL, Fedora
           "/etc/pki/tls/certs/ca-bundle.crt",                   // Their older name for it
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",                                  // Alpine
       }) {
    if (::access(bundle, R_OK) == 0) {
      ::setenv("SSL_CERT_FILE", bundle, 1);
      return;
    }
  }
}

[[gnu::constructor]] void prepare_for_any_host() {
  // The host's nsswitch.conf and openssl.cnf can name plug-ins, which would bring a second C library into the process.
  ::__nss_configure_lookup("hosts", "files dns");
  ::OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  find_system_certificates();
}

}  // namespace
}  // namespace speedmatrix::frontend
