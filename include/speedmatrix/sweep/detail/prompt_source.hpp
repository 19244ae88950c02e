#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/measure/detail/even_text.hpp"
#include "speedmatrix/measure/detail/prompt_text.hpp"
#include "speedmatrix/sweep/detail/conversation_list.hpp"
#include "speedmatrix/sweep/detail/escaped_text.hpp"
#include "speedmatrix/sweep/detail/segment_text.hpp"

namespace speedmatrix::detail {

/// A row's text, cut so that a tag, the body and the closing make a prompt of the row's context.
struct row_text {
  escaped_text body{};
  escaped_text closing{};

  /// Entering the body elsewhere gives a text that is as long, and differs from the first word on.
  void append_to(http_body& out, std::uint64_t tag, std::size_t entry = 0) const {
    out.append(tag_digits(tag) + "\\n\\n");
    body.append_turned(out, entry);
    closing.append_turned(out, 0);
  }

  encoded_prompt prompt(std::uint64_t tag, std::size_t entry = 0, const http_body& tail = {}) const {
    http_body out("\"");
    append_to(out, tag, entry);
    out.append(tail);
    out.append("\"");
    return {std::move(out)};
  }
};

/// Where text comes from: the user's conversations, the user's text, or English of our own making.
class prompt_source {
 public:
  /// `overrides` are the request fields that the plan sets.
  prompt_source(const std::optional<prompt_set>& own, std::uint64_t seed, const json& overrides = {}) : seed_(seed) {
    if (!own) return;
    own_text_ = own->text;
    conversations_ = conversation_list(*own, overrides);
  }

  conversation_list& conversations() { return conversations_; }

  /// The most that `text` can give.
  std::size_t available_bytes() const { return own_text_.empty() ? std::string::npos : own_text_.size(); }

  row_text text(std::size_t bytes) {
    if (!own_text_.empty()) return {escaped_text(first_bytes(std::max<std::size_t>(bytes, 16)))};
    if (bytes == 0) return {.closing = escaped_text("Write a very long essay on how towns grow.")};
    return {escaped_text(first_bytes(bytes)), escaped_text("\n\nWrite a very long essay that draws on these notes.")};
  }

  /// What segments of any length are cut from. The first call takes some milliseconds.
  const escaped_text& filler() {
    constexpr std::size_t bytes = std::size_t{1} << 19U;
    if (!filler_) filler_.emplace(has_own_text() ? std::string(first_bytes(8 * bytes)) : even_text(seed_, bytes));
    return *filler_;
  }

  bool has_own_text() const { return !own_text_.empty(); }

  std::optional<token_costs> costs;  ///< Of segments, once the server has counted some.

  /// New in every run, whatever the seed, so that no earlier run has left our prompts in a cache.
  std::uint64_t fresh_tag() { return tags_.next(); }

  /// A prompt that no cache holds.
  encoded_prompt cold_prompt(std::size_t bytes) { return text(bytes).prompt(fresh_tag()); }

 private:
  std::string_view first_bytes(std::size_t bytes) {
    if (!own_text_.empty()) return utf8_prefix(own_text_, bytes);
    if (generated_.size() < bytes) generated_ = prompt_text(seed_, bytes + bytes / 8);
    return std::string_view(generated_).substr(0, bytes);
  }

  std::uint64_t seed_;
  random_source tags_{fresh_seed()};
  std::string own_text_;
  std::string generated_;
  std::optional<escaped_text> filler_;
  conversation_list conversations_;
};

}  // namespace speedmatrix::detail
