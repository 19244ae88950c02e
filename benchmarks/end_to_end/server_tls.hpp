#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace speedmatrix::benchmarks {

/// The server's side of TLS. OpenSSL never touches the socket, so a request keeps the kernel's timestamp, and many
/// records leave in one `send`.
class server_tls {
 public:
  explicit server_tls(const char* key_and_certificate) {
    if (SSL_CTX_use_certificate_chain_file(settings_.get(), key_and_certificate) != 1 ||
        SSL_CTX_use_PrivateKey_file(settings_.get(), key_and_certificate, SSL_FILETYPE_PEM) != 1)
      throw std::invalid_argument(std::string("can't read a PEM key and its certificate from ") + key_and_certificate);
    SSL_CTX_set_num_tickets(settings_.get(), 0);
    BIO_meth_set_write(appending_.get(), [](BIO* bio, const char* bytes, int size) {
      static_cast<std::string*>(BIO_get_data(bio))->append(bytes, static_cast<std::size_t>(size));
      return size;
    });
    BIO_meth_set_ctrl(appending_.get(), [](BIO*, int call, long, void*) { return call == BIO_CTRL_FLUSH ? 1L : 0L; });
  }

  class session {
   public:
    session(const server_tls& server, int socket) : socket_(socket), ssl_(SSL_new(server.settings_.get()), SSL_free) {
      BIO* const output = BIO_new(server.appending_.get());
      BIO_set_data(output, &records_);
      BIO_set_init(output, 1);
      SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), output);
      SSL_set_accept_state(ssl_.get());
    }

    /// Also answers the handshake, which an empty socket has room for. False once the connection is over.
    bool decrypt(std::string_view received, std::string& plain) {
      ERR_clear_error();
      BIO_write(SSL_get_rbio(ssl_.get()), received.data(), static_cast<int>(received.size()));
      plain.clear();
      std::array<char, 16384> record;
      for (std::size_t size = 0; SSL_read_ex(ssl_.get(), record.data(), record.size(), &size) == 1;)
        plain.append(record.data(), size);
      return SSL_get_error(ssl_.get(), 0) == SSL_ERROR_WANT_READ && send_records();
    }

    /// Like `::send`, but it takes all or nothing. After EAGAIN, call it again with the same bytes.
    ssize_t send(std::string_view plain) {
      if (encrypted_ == 0 && SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &encrypted_) != 1) {
        errno = EPROTO;
        return -1;
      }
      return send_records() ? static_cast<ssize_t>(std::exchange(encrypted_, 0)) : -1;
    }

   private:
    bool send_records() {
      while (sent_ < records_.size()) {
        const ssize_t size = ::send(socket_, records_.data() + sent_, records_.size() - sent_, MSG_NOSIGNAL);
        if (size < 0) return false;
        sent_ += static_cast<std::size_t>(size);
      }
      records_.clear();
      sent_ = 0;
      return true;
    }

    int socket_;
    std::string records_;
    std::size_t sent_{0};       ///< Of `records_`.
    std::size_t encrypted_{0};  ///< The plain bytes in `records_`.
    std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  };

 private:
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> settings_{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  std::unique_ptr<BIO_METHOD, void (*)(BIO_METHOD*)> appending_{BIO_meth_new(BIO_TYPE_SOURCE_SINK, "append"),
                                                                BIO_meth_free};
};

}  // namespace speedmatrix::benchmarks
