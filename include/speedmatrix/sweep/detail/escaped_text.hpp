#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/http.hpp"
#include "speedmatrix/protocol/detail/request_builder.hpp"

namespace speedmatrix::detail {

/// The inside of a JSON string.
inline std::string json_escaped(std::string_view text) {
  std::string quoted = dump_json(json(text));
  quoted.pop_back();
  return quoted.erase(0, 1);
}

/// What opens a generated text. Twelve digits are the same number of tokens each time, as letters would not be.
inline std::string escaped_tag(std::uint64_t tag) {
  constexpr std::uint64_t lowest = 100'000'000'000;
  return std::to_string(lowest + tag % (9 * lowest)) + "\\n\\n";
}

/// A text that is escaped for JSON and stored once. Requests hold views of it, so a long prompt costs no copy.
class escaped_text {
 public:
  escaped_text() = default;
  explicit escaped_text(std::string_view text)
      : text_(std::make_shared<const std::string>(json_escaped(text))), plain_bytes_(text.size()) {}

  /// A place to enter the text, picked by any number: the next space, if there is one. No escape holds a space.
  std::size_t word_start(std::uint64_t choice) const {
    const std::size_t space = plain_bytes_ == 0 ? 0 : text_->find(' ', choice % text_->size());
    return space == std::string::npos ? 0 : space;
  }

  /// All of it, from `entry` to its end and round again.
  void append_turned(http_body& out, std::size_t entry) const {
    if (plain_bytes_ == 0) return;
    out.append(text_, entry);
    if (entry > 0) out.append(text_, 0, entry);
  }

  /// About `plain_bytes` of it from `entry` on, going round as often as that takes.
  void append_part(http_body& out, std::size_t entry, double plain_bytes) const {
    if (plain_bytes_ == 0) return;
    const std::size_t size = text_->size();
    auto end =
        entry + static_cast<std::size_t>(plain_bytes * static_cast<double>(size) / static_cast<double>(plain_bytes_));
    for (; end >= size; end -= size, entry = 0) out.append(text_, entry);
    out.append(text_, entry, std::max(cut_before(end), entry) - entry);
  }

 private:
  /// The nearest place up to `at` that is inside no character and no escape, of which `\u0001` is the longest.
  std::size_t cut_before(std::size_t at) const {
    const std::string_view before = utf8_prefix(*text_, at);
    const std::size_t backslash = before.find('\\', before.size() - std::min<std::size_t>(before.size(), 5));
    return backslash == std::string_view::npos ? before.size() : before.find_last_not_of('\\', backslash) + 1;
  }

  std::shared_ptr<const std::string> text_;
  std::size_t plain_bytes_{0};
};

}  // namespace speedmatrix::detail
