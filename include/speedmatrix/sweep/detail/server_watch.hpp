#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/measure/detail/dispatcher.hpp"
#include "speedmatrix/measure/detail/evidence.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "speedmatrix/sweep/detail/server_gauges.hpp"

namespace speedmatrix::detail {

/// Samples the server's own view during a window, to set beside ours.
class server_watch {
 public:
  server_watch(endpoint& server, const dispatcher& load, nanoseconds duration)
      : server_(server),
        has_gauges_(
            std::ranges::none_of(server.replicas, [](const endpoint* each) { return each->gauge_routes.empty(); })),
        load_(load),
        interval_(std::max<nanoseconds>(duration / 10, std::chrono::milliseconds(200))) {}

  /// Call it often while the window is open.
  void sample(time_point now) {
    const bool busy = !looks_.empty() && !looks_.back().scrape.is_complete();
    if (!has_gauges_ || busy || now < next_at_) return;
    looks_.emplace_back(server_, load_);
    if (looks_.size() > 10) interval_ += interval_ / 2;  // A burst can run for any time, and memory is bounded.
    next_at_ = now + interval_;
    // The last look comes just before the end, or an uneven rate would be set beside ours over another span.
    planned_end_ = load_.log().window.end;
    const time_point last_look = planned_end_ - std::chrono::milliseconds(150);
    if (now < last_look) next_at_ = std::min(next_at_, last_look);
  }

  /// Call it before hanging up. A window whose end was not known beforehand gets its last look now.
  task<> finish() {
    const load_log& log = load_.log();
    if (looks_.empty() || log.stopped || planned_end_ <= log.window.end) co_return;
    const load_scrape& last = looks_.emplace_back(server_, load_).scrape;
    has_closing_look_ = true;
    co_await last.wait_until(server_.api.now() + std::chrono::seconds(1));
  }

  server_view view() const {
    const time_point window_end = load_.log().window.end;
    server_view seen;
    std::vector<reading> readings;
    for (const look& one : looks_) {
      if (!one.scrape.is_complete()) continue;
      const bool is_closing = has_closing_look_ && &one == &looks_.back();
      if (one.scrape.taken_at() > window_end && !is_closing) continue;
      const server_load& load = readings.emplace_back(reading{one.scrape.read(), &one}).load;
      if (!is_closing) seen.gauges.push_back({load.running, load.queued, one.our_requests});
    }
    if (readings.size() < 2) return {};
    const std::optional<double> generated = growth(readings, &server_load::generated_tokens);
    if (generated == 0.0) return {};  // We saw tokens, so all of its figures are stale.

    if (seen.gauges.size() < 2) seen.gauges.clear();
    if (generated) seen.tokens_per_second = rate(*generated, readings.front(), readings.back());
    add_speculation(seen, readings);
    return seen;
  }

 private:
  static constexpr double rate_tolerance = 0.03;

  /// The server's side and ours at one moment.
  struct look {
    look(endpoint& server, const dispatcher& load)
        : scrape(server),
          our_requests(static_cast<double>(load.streams().busy())),
          our_tokens(static_cast<double>(load.meters().window_tokens())) {}

    load_scrape scrape;
    double our_requests;
    double our_tokens;
  };
  struct reading {
    server_load load;
    const look* source;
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

  /// The counter's rate between two looks, if that stands for the window: our own rate between them must be the
  /// window's, and their replies quick enough to say when the counter was read.
  std::optional<double> rate(double generated, const reading& first, const reading& last) const {
    const load_log& log = load_.log();
    const load_scrape& from = first.source->scrape;
    const load_scrape& to = last.source->scrape;
    const double seconds = to_seconds(to.asked_at() - from.asked_at());
    const auto in_window = static_cast<double>(load_.meters().window_tokens());
    if (seconds <= 0 || in_window <= 0) return std::nullopt;

    const double token_share = (last.source->our_tokens - first.source->our_tokens) / in_window;
    const double time_share = seconds / to_seconds(log.window.length());
    const nanoseconds slowest = std::max(from.taken_at() - from.asked_at(), to.taken_at() - to.asked_at());
    if (std::abs(token_share / time_share - 1) + to_seconds(slowest) / seconds > rate_tolerance) return std::nullopt;

    const auto began_between = [&](const request_record& request) {
      return request.answered() && request.reply.whole.first > from.asked_at() &&
             request.reply.whole.first <= to.asked_at();
    };
    const auto uncounted = last.load.omits_first_tokens ? std::ranges::count_if(log.requests, began_between) : 0;
    return (generated + static_cast<double>(uncounted)) / seconds;
  }

  endpoint& server_;
  bool has_gauges_;
  const dispatcher& load_;
  nanoseconds interval_;
  time_point next_at_{time_point::min()};
  time_point planned_end_{};  ///< The window's, as of the latest look.
  bool has_closing_look_{false};
  std::deque<look> looks_;
};

}  // namespace speedmatrix::detail
