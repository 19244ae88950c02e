#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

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
inline std::string tag_digits(std::uint64_t tag) {
  constexpr std::uint64_t lowest = 100'000'000'000;
  return std::to_string(lowest + tag % (9 * lowest));
}

/// A text that is escaped for JSON and stored once. Requests hold views of it, so a long prompt costs no copy.
class escaped_text {
 public:
  escaped_text() = default;
  explicit escaped_text(std::string_view text) : text_(std::make_shared<const std::string>(json_escaped(text))) {}

  /// A place to enter the text, picked by any number: the next space, if there is one. No escape holds a space.
  std::size_t word_start(std::uint64_t choice) const {
    const std::size_t space = empty() ? 0 : text_->find(' ', choice % text_->size());
    return space == std::string::npos ? 0 : space;
  }

  /// All of it, from `entry` to its end and round again.
  void append_turned(http_body& out, std::size_t entry) const {
    if (empty()) return;
    out.append(text_, entry);
    if (entry > 0) out.append(text_, 0, entry);
  }

  /// Up to `bytes` of it from a place that any number picks, going round as often as that takes. Gives how many. From
  /// one place, a shorter part is the start of a longer one.
  std::size_t append_part(http_body& out, std::uint64_t choice, std::size_t bytes) const {
    if (empty()) return 0;
    const std::size_t size = text_->size();
    std::size_t entry = cut_between(0, choice % size);
    std::size_t made = 0;
    for (; entry + bytes - made >= size; made += size - std::exchange(entry, 0)) out.append(text_, entry);
    const std::size_t rest = cut_between(entry, entry + bytes - made) - entry;
    if (rest > 0) out.append(text_, entry, rest);
    return made + rest;
  }

 private:
  bool empty() const { return !text_ || text_->empty(); }

  /// Before the last word that starts after `from` and by `at`, if that is near. Not all languages have spaces.
  std::size_t cut_between(std::size_t from, std::size_t at) const {
    constexpr std::size_t longest_word = 24;
    for (std::size_t space = at; space > from && space + longest_word > at; --space) {
      if ((*text_)[space] == ' ') return space;
    }
    return std::max(cut_before(at), from);
  }

  /// The nearest place up to `at` that is inside no character and no escape, of which `\u0001` is the longest.
  std::size_t cut_before(std::size_t at) const {
    const std::string_view before = utf8_prefix(*text_, at);
    const std::size_t backslash = before.find('\\', before.size() - std::min<std::size_t>(before.size(), 5));
    return backslash == std::string_view::npos ? before.size() : before.find_last_not_of('\\', backslash) + 1;
  }

  std::shared_ptr<const std::string> text_;
};

}  // namespace speedmatrix::detail
