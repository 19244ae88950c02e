#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/measure/detail/load_log.hpp"

namespace speedmatrix::detail {

/// One request's prompt, in planned tokens. All are 0 for one that is not made of segments.
struct sent_prompt {
  int tokens{0};
  int literal{0};  ///< Those of the workload's own text, whose length we can only estimate.
  int hit{0};      ///< Those that the ideal cache held.
  int early{0};    ///< Those of `hit` that a request had brought which was still without its first token.
};

/// A prefix cache without a bound, which a request fills as it is sent.
class ideal_cache {
 public:
  static constexpr std::uint32_t no_request = std::numeric_limits<std::uint32_t>::max();

  /// Looks a prompt up, and then holds it. Prompts under two `scope`s share nothing.
  sent_prompt add(std::span<const prompt_segment> segments, std::uint64_t scope, const load_log& log,
                  std::uint32_t request = no_request) {
    sent_prompt sent;
    std::uint64_t path = scope;
    for (const prompt_segment& segment : segments) {
      const int tokens = length_of(segment, std::numeric_limits<int>::max() - sent.tokens);
      if (tokens == 0) continue;
      path = mixed(mixed(path, static_cast<std::uint64_t>(segment.role)),
                   segment.text ? std::hash<std::string>()(*segment.text) : segment.id);
      entry& held = entries_[path];
      if (held.request != no_request && was_refused(log.requests[held.request])) held = {};
      const int hit = std::min(held.tokens, tokens);
      sent.tokens += tokens;
      sent.hit += hit;
      if (segment.text) sent.literal += tokens;
      if (held.request != no_request && !log.requests[held.request].answered()) sent.early += hit;
      if (tokens > held.tokens) held = {tokens, request};
      path = mixed(path, static_cast<std::uint64_t>(tokens));
    }
    return sent;
  }

 private:
  /// The most of one text that has followed one start, and the request that first sent so much.
  struct entry {
    int tokens{0};
    std::uint32_t request{no_request};
  };

  /// Then no cache has its prompt.
  static bool was_refused(const request_record& request) {
    return !request.answered() && request.outcome != request_outcome::unanswered;
  }

  static std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
    return random_source(random_source(hash).next() ^ value).next();
  }

  static int length_of(const prompt_segment& segment, int most) {
    const bool is_a_guess = segment.text && segment.tokens <= 0;
    const std::int64_t tokens = is_a_guess ? (2 * std::ssize(*segment.text) + 8) / 9 : segment.tokens;
    return static_cast<int>(std::clamp<std::int64_t>(tokens, 0, most));
  }

  std::map<std::uint64_t, entry> entries_;  ///< A tree, because a hash table would pause a window to grow.
};

}  // namespace speedmatrix::detail
