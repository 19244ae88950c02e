#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/time.hpp"

// Where a request is before it has a stream: waiting for its time, and then for its turn.

namespace speedmatrix::detail {

/// Requests by due time. Those due together keep their order.
class request_schedule {
 public:
  /// `request.due` is set.
  void add(request_spec request) {
    heap_.push_back({std::move(request), added_++});
    std::ranges::push_heap(heap_, is_later);
  }

  bool empty() const { return heap_.empty(); }
  std::size_t size() const { return heap_.size(); }
  time_point next_due() const { return empty() ? time_point::max() : *heap_.front().request.due; }

  request_spec take() {
    std::ranges::pop_heap(heap_, is_later);
    request_spec request = std::move(heap_.back().request);
    heap_.pop_back();
    return request;
  }

 private:
  struct entry {
    request_spec request;
    std::uint64_t order;
  };

  static bool is_later(const entry& a, const entry& b) {
    return std::tie(*a.request.due, a.order) > std::tie(*b.request.due, b.order);
  }

  std::vector<entry> heap_;
  std::uint64_t added_{0};
};

/// Requests that are due and have no stream yet, in order.
class request_queue {
 public:
  struct entry {
    std::size_t id;
    /// Null where the request's record says all. A slow server can leave a million of those waiting.
    std::unique_ptr<request_spec> spec;
  };

  void add(std::size_t id, request_spec request) {
    const bool is_plain = request.prompt.empty() && !request.messages && !request.affinity && !request.keep_reply &&
                          !request.fields && request.reply_so_far == 0;
    waiting_.push_back({id, is_plain ? nullptr : std::make_unique<request_spec>(std::move(request))});
  }

  bool empty() const { return waiting_.empty(); }

  entry take() {
    entry first = std::move(waiting_.front());
    waiting_.pop_front();
    return first;
  }

 private:
  std::deque<entry> waiting_;
};

}  // namespace speedmatrix::detail
