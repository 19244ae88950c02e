#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/engines/detail/engine.hpp"
#include "speedmatrix/measure/detail/counting_style.hpp"
#include "speedmatrix/protocol/detail/request_builder.hpp"
#include "speedmatrix/protocol/detail/retry.hpp"
#include "speedmatrix/protocol/detail/server_api.hpp"
#include "speedmatrix/sweep/detail/cancellations.hpp"
#include "speedmatrix/sweep/detail/worker_links.hpp"

namespace speedmatrix::detail {

/// What all the probes of one sweep share.
struct probe_terms {
  int load_limit{1};              ///< The output limit of the load's own requests.
  int least_limit{1};             ///< A probe asks for no fewer tokens than this.
  std::set<int> accepted_limits;  ///< A refusal of one of these has another cause.
  bool expects_errors{false};     ///< The user allows some, so one that a probe meets may be chance.
  retry_pauses pauses{4};
};

/// One server: the way to it, what kind it is, and what we have learned that it accepts and does.
///
/// Or several that share a load. Then each has an endpoint of its own, and this one has what holds for them together.
/// Its `api`, `kind` and `requests` are those of the first, which answers the probes.
class endpoint {
 public:
  explicit endpoint(transport& link, std::vector<transport*> other_replicas = {}) : api(link), links{{&link}} {
    std::erase(other_replicas, nullptr);  // `check_links` refuses those.
    if (other_replicas.empty()) return;
    replicas = {&own_replicas_.emplace_back(link)};
    for (transport* other : other_replicas) replicas.push_back(&own_replicas_.emplace_back(*other));
  }

  server_api api;
  worker_links links;
  std::shared_ptr<const engine> kind;
  server_facts facts;
  request_builder requests;

  probe_terms probing;
  time_point busy_until{time_point::min()};  ///< By its latest Retry-After.

  counting_style counting;
  bool leaves_replies_open{false};          ///< Its latest reply did not end after `[DONE]`.
  std::optional<bool> caches_prompts;       ///< As it says, or as we have seen.
  std::optional<std::string> lost_because;  ///< Set once the server is gone.
  cancellations cancelled;

  std::vector<std::string> gauge_routes;  ///< Those that show its load.
  server_load before_any_load;

  std::vector<endpoint*> replicas{this};  ///< The servers that take the requests.

  void interrupt() {
    api.interrupt();
    for (endpoint& replica : own_replicas_) replica.api.interrupt();
  }

  /// How many prompt caches a request can choose from, where each slot has its own.
  std::optional<int> slots() const {
    return kind->slot_field().empty() || facts.info.running_limit < 1 ? std::nullopt : facts.info.running_limit;
  }

  /// Sits out the wait that the server has asked for, unless that is too long to be worth it.
  task<> wait_if_asked() {
    if (busy_until > api.now() && busy_until - api.now() <= retry_pauses::longest_total)
      co_await api.sleep(busy_until - api.now());
  }

  /// No more can be measured here.
  bool is_closed() const { return api.interrupted() || lost_because; }

  /// All have one length, so that none is the start of another.
  std::string fresh_request_id() {
    return "speedmatrix-" + hex_text(run_id_, 12) + '-' + hex_text(++requests_sent_, 10);
  }

 private:
  std::list<endpoint> own_replicas_;
  std::uint64_t run_id_{fresh_seed()};
  std::uint64_t requests_sent_{0};
};

}  // namespace speedmatrix::detail
