#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/protocol/detail/request_builder.hpp"
#include "speedmatrix/protocol/detail/server_api.hpp"

namespace speedmatrix::detail {

/// What /v1/models said of the model to measure. `entry` is null where the server doesn't list it.
struct model_listing {
  std::string name{};
  json entry{};
  std::string server_header{};
  std::string listed_name{};  ///< The entry's, or else the first that is listed, or else `name`.

  std::string_view owner() const { return json_view(json_at(entry, "owned_by")); }
};

/// What discovery finds. Only named fields are ever kept from a server's replies, because they can hold secrets.
struct server_facts {
  engine_info info{};
  std::vector<std::int64_t> kv_pools{};  ///< Tokens in each data-parallel rank. A request must fit in one.
  std::string kv_pools_doubt{};          ///< Why they are only an estimate, if they are.
  int ranks{1};  ///< Or a router's workers. They share the requests, each with its own scheduler and prompt cache.
  std::optional<std::int64_t> longest_prompt{};
  std::optional<std::int64_t> longest_request{};  ///< Prompt and output, where that is under the model's length.
  std::optional<std::string> key_refusal{};       ///< Its words, if it lists models for anyone but refuses our key.
  bool simulated{false};
  std::vector<std::string> notes{};
  std::optional<int> cache_block{};   ///< Its prompt cache holds only whole blocks of so many tokens.
  bool reports_cached_tokens{false};  ///< In every reply that has any.

  std::string label{};                  ///< "Replica http://a: ", where a sweep has several servers and this is one.
  std::vector<server_facts> servers{};  ///< Of each, where these are the facts of several together.
};

/// The most tokens that one request may have with its reply, as far as that is known.
inline std::optional<std::int64_t> longest_request(const server_facts& facts) {
  std::optional<std::int64_t> longest = facts.info.model_length;
  if (facts.longest_request) longest = std::min(*facts.longest_request, longest.value_or(*facts.longest_request));
  if (facts.kv_pools.empty()) return longest;
  const std::int64_t pool = std::ranges::max(facts.kv_pools);
  return std::min(pool, longest.value_or(pool));
}

/// The server's own gauges and counters at one moment, for all its clients.
struct server_load {
  std::optional<double> running{};
  std::optional<double> queued{};
  std::optional<double> kv_tokens{};         ///< Held by requests, and not merely cached.
  std::optional<double> generated_tokens{};  ///< Only from a counter that moves while requests run.
  bool omits_first_tokens{false};            ///< That counter leaves out the token that each prefill gives.
  std::optional<double> drafts{};            ///< These three are counters.
  std::optional<double> draft_tokens{};
  std::optional<double> accepted_tokens{};
  std::optional<double> accept_rate{};  ///< These two are gauges.
  std::optional<double> accept_length{};
  std::optional<double> prompt_tokens{};  ///< A counter of those that it has prefilled or found cached,
  double cached_tokens{0};                ///< and one of the latter.
};

/// For a server that loads a model only when it is first asked about it.
inline constexpr nanoseconds model_load_limit = std::chrono::minutes(5);

/// A size or a limit, if the value is one. Servers use null, 0, -1 and 1e30 for "none".
inline std::optional<std::int64_t> plausible_size(const json& value) {
  const auto size = json_integer(value);
  return size && *size > 0 && *size <= std::int64_t{1} << 40 ? size : std::nullopt;
}

inline std::optional<int> plausible_limit(const json& value) {
  const auto size = plausible_size(value);
  return size && *size <= 1 << 20 ? std::optional(static_cast<int>(*size)) : std::nullopt;
}

/// What differs between servers. The defaults suit any OpenAI-compatible one.
class engine {
 public:
  engine() = default;
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  virtual ~engine() = default;

  /// If the server is of this kind, adds what it can tell to `facts`.
  virtual task<bool> describe(server_api& /*api*/, const model_listing& /*model*/, server_facts& facts) {
    facts.info.name = "openai-compatible";
    co_return true;
  }

  /// Fields that make the server count tokens for us. Any that it rejects are dropped.
  virtual std::vector<optional_field> request_fields() const {
    return {stream_option("include_usage"), stream_option("continuous_usage_stats")};
  }

  /// The prompt's length, template included, where the server can tell without running it.
  virtual task<std::optional<std::int64_t>> count_tokens(server_api& /*api*/, const request_builder& /*requests*/,
                                                         const encoded_prompt& /*prompt*/) const {
    co_return std::nullopt;
  }

  /// Whether a request may run on after its connection has closed.
  virtual bool may_outlive_connection() const { return false; }

  /// Where a request can be stopped by name: the field that names it, and the request that stops it.
  virtual std::string_view request_id_field() const { return {}; }
  virtual std::optional<http_request> abort_request(const std::string& /*id*/) const { return std::nullopt; }

  /// Where each slot has its own prompt cache: the field that picks a slot.
  virtual std::string_view slot_field() const { return {}; }

  /// The server's flag without which its replies count no cached tokens.
  virtual std::string_view cached_tokens_flag() const { return {}; }

  /// The routes that show its load, and how to read one. What an earlier route gave is kept.
  virtual std::vector<std::string> load_routes() const { return {}; }
  virtual void read_load(std::string_view /*body*/, server_load& /*load*/) const {}
};

}  // namespace speedmatrix::detail
