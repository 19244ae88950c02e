#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/trace.hpp"

namespace speedmatrix::detail {

/// Finds what each prompt shares with an earlier one, from the ids of its blocks. It is a trie whose nodes are runs:
/// the blocks that one request was the first to have.
class block_tree {
 public:
  /// Sets `shares_with` and `shared_tokens` of the last of `requests`.
  void add(std::vector<trace_request>& requests, std::span<const std::uint64_t> ids, int block_tokens) {
    const int entry = static_cast<int>(requests.size()) - 1;
    run* last = nullptr;
    std::size_t depth = 0;
    std::size_t left_in_run = 0;
    while (depth < ids.size()) {
      const fork at{last != nullptr ? last->entry : trace_request::none, static_cast<std::uint32_t>(depth), ids[depth]};
      const std::span<const std::uint64_t> rest = ids.subspan(depth + 1);
      const auto [found, is_new] = runs_.try_emplace(
          at, run{entry, entry, static_cast<std::uint32_t>(ids_.size()), static_cast<std::uint32_t>(rest.size())});
      if (is_new) {
        ids_.insert(ids_.end(), rest.begin(), rest.end());
        break;
      }
      last = &found->second;
      const auto known = ids_.begin() + last->first_id;
      const auto same = std::mismatch(rest.begin(), rest.end(), known, known + last->size).first - rest.begin();
      depth += 1 + static_cast<std::size_t>(same);
      left_in_run = last->size - static_cast<std::size_t>(same);
    }
    if (last == nullptr) return;

    const auto length = [&](int of) { return requests[static_cast<std::size_t>(of)].prompt_tokens; };
    const auto wanted =
        static_cast<int>(std::min<std::int64_t>(static_cast<std::int64_t>(depth) * block_tokens, length(entry)));
    const int owner = length(last->entry) >= wanted ? last->entry : last->fullest;
    requests.back().shares_with = owner;
    requests.back().shared_tokens = std::min(wanted, length(owner));
    if (left_in_run == 0 && length(owner) < wanted) last->fullest = entry;
  }

  /// How many ids it holds.
  std::size_t size() const { return ids_.size() + runs_.size(); }

 private:
  /// After `depth` blocks, of which the last is that entry's, comes the block `id`.
  struct fork {
    int entry;
    std::uint32_t depth;
    std::uint64_t id;

    bool operator==(const fork&) const = default;
  };

  struct fork_hash {
    std::size_t operator()(const fork& at) const noexcept {
      const std::uint64_t place = (std::uint64_t{at.depth} << 32U) | static_cast<std::uint32_t>(at.entry);
      return static_cast<std::size_t>(random_source(place).next() + at.id);
    }
  };

  struct run {
    int entry;
    int fullest;             ///< A run's last block may be partial. This entry has the most of it.
    std::uint32_t first_id;  ///< These two place its ids in `ids_`, but for the one in its fork.
    std::uint32_t size;
  };

  std::unordered_map<fork, run, fork_hash> runs_;
  std::deque<std::uint64_t> ids_;  ///< A vector would need thrice the memory while it grows.
};

}  // namespace speedmatrix::detail
