#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/sweep/detail/server_gauges.hpp"

namespace speedmatrix::detail {

/// Samples the server's own view during a window, to set beside ours.
class server_watch {
 public:
  server_watch(endpoint& server, std::vector<std::string> routes, nanoseconds duration)
      : server_(server),
        routes_(std::move(routes)),
        interval_(std::max<nanoseconds>(duration / 10, std::chrono::milliseconds(200))) {}

  /// Call it often while the window is open.
  void sample(time_point now, time_point window_end, std::size_t our_requests) {
    const bool busy = !scrapes_.empty() && !scrapes_.back().is_complete();
    if (routes_.empty() || busy || now < next_at_) return;
    scrapes_.emplace_back(server_.api, routes_);
    ours_.push_back(static_cast<double>(our_requests));
    if (scrapes_.size() > 10) interval_ += interval_ / 2;  // A burst can run for any time, and memory is bounded.
    next_at_ = now + interval_;
    // The last look comes just before the end, or an uneven rate would be set beside ours over another span.
    const time_point last_look = window_end - std::chrono::milliseconds(150);
    if (now < last_look) next_at_ = std::min(next_at_, last_look);
  }

  server_view view(time_point window_end) const {
    std::vector<reading> readings;
    for (std::size_t i = 0; i < scrapes_.size(); ++i) {
      if (!scrapes_[i].is_complete() || scrapes_[i].taken_at() > window_end) continue;
      readings.push_back({scrapes_[i].read(*server_.kind), scrapes_[i].taken_at(), ours_[i]});
    }
    if (readings.size() < 2) return {};
    const std::optional<double> generated = growth(readings, &server_load::generated_tokens);
    if (generated == 0.0) return {};  // We saw tokens, so all of its figures are stale.

    server_view seen;
    const double seconds = to_seconds(readings.back().at - readings.front().at);
    if (generated && seconds > 0) seen.tokens_per_second = *generated / seconds;
    add_speculation(seen, readings);
    for (const reading& one : readings) seen.gauges.push_back({one.load.running, one.load.queued, one.ours});
    return seen;
  }

 private:
  struct reading {
    server_load load;
    time_point at;
    double ours;
  };
  using field = std::optional<double> server_load::*;

  /// Nothing if the counter is missing or was reset.
  static std::optional<double> growth(const std::vector<reading>& readings, field counter) {
    const auto first = readings.front().load.*counter;
    const auto last = readings.back().load.*counter;
    return first && last && *last >= *first ? std::optional(*last - *first) : std::nullopt;
  }

  static std::optional<double> median(const std::vector<reading>& readings, field gauge) {
    std::vector<double> values;
    for (const reading& one : readings) {
      if (one.load.*gauge) values.push_back(*(one.load.*gauge));
    }
    return median_of(values);
  }

  static void add_speculation(server_view& seen, const std::vector<reading>& readings) {
    seen.accept_rate = median(readings, &server_load::accept_rate);
    seen.accept_length = median(readings, &server_load::accept_length);
    const auto accepted = growth(readings, &server_load::accepted_tokens);
    const auto proposed = growth(readings, &server_load::draft_tokens);
    const auto drafts = growth(readings, &server_load::drafts);
    if (accepted && proposed > 0.0) seen.accept_rate = *accepted / *proposed;
    if (accepted && drafts > 0.0) seen.accept_length = 1 + *accepted / *drafts;
  }

  endpoint& server_;
  std::vector<std::string> routes_;
  nanoseconds interval_;
  time_point next_at_{time_point::min()};
  std::deque<load_scrape> scrapes_;
  std::vector<double> ours_;
};

}  // namespace speedmatrix::detail
