#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "event_shapes.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/random.hpp"

namespace speedmatrix::benchmarks {

/// What a request asks for.
struct completion_order {
  bool chat{true};
  std::int64_t prompt_tokens{0};
  std::int64_t tokens{0};

  bool operator==(const completion_order&) const = default;
};

/// The bytes of one reply as vLLM would send it: one token an event, with running usage. A chat event is about 340
/// bytes.
class reply_text {
 public:
  reply_text(completion_order order, std::uint64_t number) : order_(order), seed_(number << 32U) {
    start_ = R"({"id":"chatcmpl-)" + detail::hex_text(detail::random_source(number).next(), 16) +
             R"(4c1b9e07a2f35d68","object":")" + (order.chat ? "chat.completion.chunk" : "text_completion") +
             R"(","created":1798166187,"model":"benchmarks/token-server","choices":[)";
  }

  std::int64_t tokens() const { return order_.tokens; }
  bool done() const { return written_ == order_.tokens; }

  /// Appends the next token's chunk. The role comes with the first, and the reply's end with the last.
  void append_token(std::string& out) {
    if (written_ == 0 && order_.chat) append_choice(out, R"("delta":{"role":"assistant","content":")", "");
    ++written_;
    append_choice(out, order_.chat ? R"("delta":{"content":")" : R"("text":")", text_of(written_));
    if (!done()) return;
    out += event_chunk(start_ + ']' + usage(written_));
    out += event_chunk("[DONE]");
    out += last_chunk;
  }

  /// For a request that doesn't stream.
  std::string whole_json() const {
    std::string text;
    for (std::int64_t token = 1; token <= order_.tokens; ++token) text += text_of(token);
    return start_ + R"({"index":0,"finish_reason":"length",)" +
           (order_.chat ? R"("message":{"role":"assistant","content":")" + text + "\"}" : R"("text":")" + text + '"') +
           "}]" + usage(order_.tokens);
  }

 private:
  std::string_view text_of(std::int64_t token) const { return token_text(seed_ + static_cast<std::uint64_t>(token)); }

  std::string usage(std::int64_t tokens) const {
    std::string text;
    text.reserve(96);
    text.append(R"(,"usage":{"prompt_tokens":)").append(std::to_string(order_.prompt_tokens));
    text.append(R"(,"total_tokens":)").append(std::to_string(order_.prompt_tokens + tokens));
    text.append(R"(,"completion_tokens":)").append(std::to_string(tokens)).append("}}");
    return text;
  }

  void append_choice(std::string& out, std::string_view field, std::string_view text) const {
    constexpr std::string_view size_to_come = "000\r\n";  // Every such event has three hex digits of size.
    const std::size_t chunk = out.size();
    out.append(size_to_come).append("data: ").append(start_).append(R"({"index":0,)").append(field).append(text);
    out.append(order_.chat ? "\"}" : "\"").append(R"(,"logprobs":null,"finish_reason":)");
    out.append(done() ? R"("length")" : "null").append(R"(,"token_ids":null}])").append(usage(written_)).append("\n\n");
    out.replace(chunk, 3, detail::hex_text(out.size() - chunk - size_to_come.size(), 3));
    out += "\r\n";
  }

  completion_order order_;
  std::uint64_t seed_;
  std::string start_;
  std::int64_t written_{0};
};

/// Whole replies, written ahead so that bulk costs the server only its `send`. They take turns, so that a client can't
/// learn one by heart.
class reply_stock {
 public:
  std::shared_ptr<const std::string> take(const completion_order& order) {
    const std::size_t number = taken_++ % replies_.size();
    auto& [stocked_order, bytes] = replies_[number];
    if (stocked_order == order) return bytes;
    std::string whole(event_stream_head);
    for (reply_text text(order, number); !text.done();) text.append_token(whole);
    stocked_order = order;
    return bytes = std::make_shared<const std::string>(std::move(whole));
  }

 private:
  std::array<std::pair<completion_order, std::shared_ptr<const std::string>>, 3> replies_;
  std::size_t taken_{0};
};

}  // namespace speedmatrix::benchmarks
