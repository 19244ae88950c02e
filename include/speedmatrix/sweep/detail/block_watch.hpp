#pragma once

#include <cstddef>
#include <cstdint>

#include "speedmatrix/core/time.hpp"

namespace speedmatrix::detail {

/// Spots a proxy that forwards only full buffers, as nginx does by default with TLS. In front of a fast server its
/// blocks follow too closely to tell by their timing, so this goes by their size: a stream that
/// flows has a small read sooner or later, if only for its first token, and such a proxy never has one before the end.
class block_watch {
 public:
  /// The socket read that one reply is in.
  struct read {
    time_point at{};
    std::size_t events{0};
    std::size_t bytes{0};
  };

  void add(read& current, std::size_t event_bytes, time_point at) {
    if (flows_) return;
    if (current.events > 0 && at != current.at) {
      flows_ = current.events < 4 || current.bytes < 2048;  // nginx's smallest buffer is 4 KiB.
      ++blocks_;
      current = {};
    }
    current = {at, current.events + 1, current.bytes + event_bytes};
  }

  void merge(const block_watch& other) {
    flows_ = flows_ || other.flows_;
    blocks_ += other.blocks_;
  }

  bool saw_only_blocks() const { return !flows_ && blocks_ >= 16; }

 private:
  bool flows_{false};
  std::int64_t blocks_{0};
};

}  // namespace speedmatrix::detail
