#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "speedmatrix/measure/detail/load_log.hpp"

namespace speedmatrix::detail {

inline constexpr std::size_t max_replicas = 1024;

/// How many of `streams` fall to one of `replicas`. The first ones get any that are left over.
constexpr int streams_on(std::size_t replica, std::size_t replicas, int streams) {
  const auto all = static_cast<std::size_t>(std::max(streams, 0));
  return static_cast<int>(all / replicas + (replica < all % replicas ? 1 : 0));
}

/// Streams that are always busy each stay on one replica. Those of other loads are taken as they fall free, and a quick
/// replica frees its own first.
constexpr bool deals_streams(const load_shape& shape) { return !shape.open && !shape.pauses; }

/// The streams whose requests may go to one replica: `first`, and every `step`th after it.
struct stream_share {
  std::size_t first;
  std::size_t step;

  int size(int streams) const { return streams_on(first, step, streams); }
  int stream(int index) const { return static_cast<int>(first + static_cast<std::size_t>(index) * step); }
};

inline stream_share share_of_streams(std::size_t replica, const load_log& log) {
  return deals_streams(log.shape) ? stream_share{replica, log.options.replicas} : stream_share{0, 1};
}

/// Chooses the replica for each request of a load. It never looks at how they are doing, so that a slow one can't hide
/// behind a lighter load.
class replica_dealer {
 public:
  explicit replica_dealer(std::size_t replicas) : dealt_(replicas) {}

  /// For a request that has just got its stream.
  std::size_t deal(const load_log& log, const request_record& request, std::optional<int> affinity) {
    if (dealt_.size() == 1) return 0;
    std::size_t replica = choose(log, request, affinity);
    if (request.conversation != request_record::none && !affinity)
      replica = conversations_.try_emplace(request.conversation, replica).first->second;
    ++dealt_[replica];
    return replica;
  }

 private:
  std::size_t choose(const load_log& log, const request_record& request, std::optional<int> affinity) const {
    if (affinity) return static_cast<unsigned>(*affinity) % dealt_.size();
    if (request.injected) return 0;  // It always has streams, and had the prompt that went alone.
    if (log.options.tags_users) return request.tag % dealt_.size();
    if (deals_streams(log.shape)) return static_cast<std::size_t>(request.stream) % dealt_.size();
    return static_cast<std::size_t>(std::ranges::min_element(dealt_) - dealt_.begin());
  }

  std::vector<std::int64_t> dealt_;           ///< Requests, by replica.
  std::map<int, std::size_t> conversations_;  ///< Where each began.
};

}  // namespace speedmatrix::detail
