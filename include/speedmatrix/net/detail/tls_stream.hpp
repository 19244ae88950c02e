#pragma once

#include <memory>
#include <string>
#include <utility>

#include "speedmatrix/core/result.hpp"
#include "speedmatrix/net/detail/byte_stream.hpp"
#include "speedmatrix/net/server_options.hpp"

#if defined(SPEEDMATRIX_WITH_OPENSSL)

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <cstddef>
#include <new>
#include <span>
#include <string_view>
#include <system_error>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/net/detail/socket_bio.hpp"

namespace speedmatrix::detail {

/// The oldest error in OpenSSL's queue, which is then empty.
inline std::string take_openssl_reason() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_GET_LIB(code) == ERR_LIB_SYS) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "no reason given";
}

/// What the connections to one server share.
struct tls_context {
  std::string host{};
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> settings{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  socket_bio::method bio_method{socket_bio::make_method()};
};

/// TLS straight on the socket. `asio::ssl::stream` costs more CPU and memory: see "TLS" in docs/performance.md.
class tls_stream final : public byte_stream {
 public:
  tls_stream(asio::ip::tcp::socket socket, std::shared_ptr<const tls_context> context)
      : byte_stream(std::move(socket)),
        context_(std::move(context)),
        bio_(connection()),
        ssl_(SSL_new(context_->settings.get()), SSL_free) {
    BIO* const bio = ssl_ ? bio_.make_bio(context_->bio_method) : nullptr;
    if (bio == nullptr) throw std::bad_alloc();
    SSL_set_bio(ssl_.get(), bio, bio);
    SSL_set_connect_state(ssl_.get());
    expect_host(context_->host);
  }

  result<handshake_state> handshake() override {
    begin_call(true);
    const int status = SSL_do_handshake(ssl_.get());
    if (status == 1) {
      SSL_free_buffers(ssl_.get());
      return handshake_state::done;
    }
    const int want = SSL_get_error(ssl_.get(), status);
    if (!bio_.fault() && want == SSL_ERROR_WANT_READ) return handshake_state::wants_read;
    if (!bio_.fault() && want == SSL_ERROR_WANT_WRITE) return handshake_state::wants_write;
    return error{error_kind::unreachable, handshake_fault()};
  }

  /// OpenSSL's own buffer holds one record, so a large `buffer` takes the socket's bytes too, behind room for what
  /// OpenSSL still holds. The text is shorter than its records and never overtakes them. No whole record stays behind,
  /// and so the socket tells when there is more. In bulk that costs a third less than a read for each record.
  transfer read(std::span<char> buffer) override {
    constexpr std::size_t head_room = std::size_t{32} << 10U;
    const bool is_large = buffer.size() > head_room;
    begin_call(!is_large);
    if (is_large) bio_.receive_ahead(buffer.subspan(head_room));
    transfer got;
    for (std::size_t size = 0; got.bytes < buffer.size();) {
      if (SSL_read_ex(ssl_.get(), buffer.data() + got.bytes, buffer.size() - got.bytes, &size) != 1) {
        got.fault = last_fault();
        break;
      }
      got.bytes += size;
      if (!bio_.has_unread() && SSL_has_pending(ssl_.get()) == 0) break;
    }
    return got;
  }

  transfer write(std::span<const std::string_view> pieces) override {
    std::array<char, 16384> record;
    std::size_t size = 0;
    for (const std::string_view piece : pieces) size += piece.copy(record.data() + size, record.size() - size);
    begin_call(false);
    transfer sent;
    if (SSL_write_ex(ssl_.get(), record.data(), size, &sent.bytes) != 1) sent = {.fault = last_fault()};
    return sent;
  }

  /// The first read may find only session tickets, with the close behind them.
  bool is_reusable() override {
    char byte = 0;
    for (int reads = 0; reads < 2; ++reads) {
      if (!read({&byte, 1}).must_wait()) return false;
    }
    return true;
  }

  void release_buffers() override {
    if (SSL_has_pending(ssl_.get()) == 0) SSL_free_buffers(ssl_.get());
  }

 private:
  void expect_host(std::string host) {
    if (host.ends_with('.')) host.pop_back();
    X509_VERIFY_PARAM* const check = SSL_get0_param(ssl_.get());
    if (X509_VERIFY_PARAM_set1_ip_asc(check, host.substr(0, host.find('%')).c_str()) == 1) return;
    X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_host(check, host.c_str(), host.size()) != 1) throw std::bad_alloc();
    SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  }

  void begin_call(bool may_receive) {
    if (ERR_peek_error() != 0) ERR_clear_error();
    bio_.reset(may_receive);
  }

  struct tls_category final : std::error_category {
    const char* name() const noexcept override { return "tls"; }
    std::string message(int reason) const override {
      const char* text = ERR_reason_error_string(ERR_PACK(ERR_LIB_SSL, 0, reason));
      return std::string("a TLS error: ") + (text != nullptr ? text : "no reason given");
    }
  };

  asio::error_code last_fault() const {
    const int want = SSL_get_error(ssl_.get(), 0);
    if (want == SSL_ERROR_WANT_READ || want == SSL_ERROR_WANT_WRITE) return bio_.fault();
    if (want == SSL_ERROR_ZERO_RETURN) return asio::error::eof;
    static const tls_category category;
    const int reason = ERR_GET_REASON(ERR_get_error());
    ERR_clear_error();
    return {reason != 0 ? reason : -1, category};
  }

  std::string handshake_fault() const {
    const long verdict = SSL_get_verify_result(ssl_.get());
    const int reason = ERR_GET_REASON(ERR_peek_error());
    const std::string reason_text = take_openssl_reason();
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
      if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
        return "its certificate is not for " + context_->host + "; use a name that it is for, or --insecure";
      }
      return std::string("its certificate is not trusted (") + X509_verify_cert_error_string(verdict) +
             "); give its issuer with --ca-file, or use --insecure";
    }
    if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_PACKET_LENGTH_TOO_LONG)
      return "it does not speak TLS on this port; use http://";
    if (reason == 0 && bio_.fault())
      return socket_fault_text(bio_.fault()) + " during the TLS handshake; if it speaks plain HTTP, use http://";
    return "the TLS handshake failed: " + reason_text;
  }

  std::shared_ptr<const tls_context> context_;
  socket_bio bio_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

inline result<void> choose_trusted_certificates(SSL_CTX* settings, const server_options& options) {
  SSL_CTX_set_verify(settings, options.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  if (options.ca_file.empty()) {
    if (!options.insecure) SSL_CTX_set_default_verify_paths(settings);
    return {};
  }
  // The file may hold an intermediate, or just the server's own certificate.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(settings), X509_V_FLAG_PARTIAL_CHAIN);
  if (SSL_CTX_load_verify_locations(settings, options.ca_file.c_str(), nullptr) == 1) return {};
  return error{error_kind::bad_input,
               "can't read PEM certificates from " + printable(options.ca_file) + ": " + take_openssl_reason()};
}

inline result<stream_factory> tls_stream_factory(const std::string& host, const server_options& options) {
  ERR_clear_error();
  auto context = std::make_shared<tls_context>();
  context->host = host;
  SSL_CTX* const settings = context->settings.get();
  if (settings == nullptr || !context->bio_method)
    return error{error_kind::bad_input, "can't set up OpenSSL: " + take_openssl_reason()};
  SSL_CTX_set_min_proto_version(settings, TLS1_2_VERSION);
  SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(settings, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(settings, 1);
  constexpr std::array<unsigned char, 9> protocols{8, 'h', 't', 't', 'p', '/', '1', '.', '1'};
  SSL_CTX_set_alpn_protos(settings, protocols.data(), protocols.size());
  if (const auto chosen = choose_trusted_certificates(settings, options); !chosen) return chosen.error();
  return stream_factory(
      [context](asio::ip::tcp::socket socket) { return std::make_unique<tls_stream>(std::move(socket), context); });
}

}  // namespace speedmatrix::detail

#else

namespace speedmatrix::detail {

inline result<stream_factory> tls_stream_factory(const std::string& /*host*/, const server_options& /*options*/) {
  return error{error_kind::bad_input,
               "https needs OpenSSL, and this build has none: install its headers (libssl-dev) and configure again, "
               "or define SPEEDMATRIX_WITH_OPENSSL and link ssl and crypto"};
}

}  // namespace speedmatrix::detail

#endif
