#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/token_event.hpp"
#include "speedmatrix/protocol/detail/error_message.hpp"
#include "speedmatrix/protocol/detail/event_fields.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/protocol/detail/learned_shape.hpp"

namespace speedmatrix {

class token_decoder;

namespace detail {
/// The server's own word for the latest event's `finish`. It lasts as long as that event's texts.
inline std::string_view finish_word_of(const token_decoder& decoder);
}  // namespace detail

/// Reads the events of an OpenAI-compatible chat or completions stream.
///
/// What an event decodes to never depends on earlier ones. They only make it faster: an event shaped like a recent one
/// is read without a JSON tree or an allocation, unless its content is a list of parts. So one decoder can serve many
/// streams of a server. Not thread-safe.
class token_decoder {
 public:
  /// Fails with `refused` and the server's own words for an error event, and with `broken` for bad JSON.
  /// Those words are outside text: they may hold a secret or control characters.
  result<token_event> decode(std::string_view event_data) {
    const bool is_usual = !shapes_.empty() && detail::learned_shape::fits(event_data) &&
                          event_data.size() <= scratch_.size() && shapes_[current_].match(event_data, scratch_.data());
    return is_usual ? to_event(shapes_[current_].fields()) : decode_unusual(event_data);
  }

  /// Says that another reply starts. The decoder holds nothing of a reply, so this may be left out.
  void reset() {}

 private:
  friend std::string_view detail::finish_word_of(const token_decoder& decoder);

  /// Role, reasoning, content, tool call, finish and usage, and some to spare.
  static constexpr std::size_t most_shapes = 8;

  [[gnu::flatten]] result<token_event> to_event(const detail::event_fields& fields) {
    finish_word_ = fields.texts[detail::event_fields::finish];
    result<token_event> event = token_event{};
    detail::fill_token_event(fields, *event);
    return event;
  }

  result<token_event> decode_unusual(std::string_view data) {
    const std::string_view text = detail::trimmed(data);
    if (text.empty() || text == "[DONE]") return token_event{.done = !text.empty()};
    const bool fits = detail::learned_shape::fits(data);
    if (fits && scratch_.size() < data.size())
      scratch_.resize(std::min(2 * data.size(), detail::learned_shape::max_event_bytes));
    if (fits && find_shape(data)) return to_event(shapes_[current_].fields());

    result<detail::json> parsed = detail::parse_json(data);
    if (!parsed) return error{error_kind::broken, "the server sent a bad event: " + parsed.error().message};
    if (!parsed->is_object()) return error{error_kind::broken, "the server sent a bad event: not a JSON object"};
    if (detail::is_error_event(*parsed)) return error{error_kind::refused, detail::json_error_message(*parsed)};
    if (!detail::join_content_parts(*parsed) && fits) learn(data);
    return to_event(with_own_texts(detail::read_event_fields(*parsed)));
  }

  /// Shapes were learned in the order of a reply, so the one after the current one is the likeliest.
  bool find_shape(std::string_view data) {
    const auto find = [&](auto reads) {
      for (std::size_t tried = 0; tried < shapes_.size(); ++tried) {
        if (++current_ == shapes_.size()) current_ = 0;
        if ((shapes_[current_].*reads)(data, scratch_.data())) return true;
      }
      return false;
    };
    return find(&detail::learned_shape::match) || find(&detail::learned_shape::adapt);
  }

  void learn(std::string_view data) {
    auto shape = detail::learned_shape::learn(data, scratch_.data());
    if (!shape) return;
    if (shapes_.size() == most_shapes) shapes_.erase(shapes_.begin());
    current_ = shapes_.size();
    shapes_.push_back(std::move(*shape));
  }

  /// Copies the texts out of a JSON tree, which is too large to keep.
  detail::event_fields with_own_texts(detail::event_fields fields) {
    texts_.clear();
    for (const std::string_view text : fields.texts) texts_ += text;
    std::string_view rest = texts_;
    for (std::string_view& text : fields.texts) {
      text = rest.substr(0, text.size());
      rest.remove_prefix(text.size());
    }
    return fields;
  }

  std::vector<detail::learned_shape> shapes_;  ///< The oldest comes first.
  std::size_t current_{0};                     ///< That of the latest event.
  std::vector<char> scratch_;
  std::string texts_;
  std::string_view finish_word_;
};

inline std::string_view detail::finish_word_of(const token_decoder& decoder) { return decoder.finish_word_; }

}  // namespace speedmatrix
