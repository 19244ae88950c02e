// A prompt file is text, conversations or a printable error, and the same when Windows has saved it.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "speedmatrix/input/prompt_file.hpp"
#include "support/fuzz_input.hpp"

namespace {

using speedmatrix::wire_checks::require;

std::string saved_on_windows(std::string_view text) {
  std::string bytes(speedmatrix::detail::utf8_bom);
  for (const char c : text) bytes += c == '\n' ? "\r\n" : std::string(1, c);
  return bytes;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace speedmatrix;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  for (const char* name : {"p.txt", "p.jsonl"}) {
    const auto prompts = parse_prompt_file(bytes, name);
    if (!prompts) {
      require(prompts.error().message == detail::printable(prompts.error().message));
      continue;
    }
    require(prompts->text.empty() != prompts->conversations.empty());
    require(!nlohmann::json(prompts->text).dump().empty());  // Throws on bad UTF-8.
    for (const std::string& messages : prompts->conversations)
      require(nlohmann::json::parse(messages).at(0).contains("role"));
    require(prompts->extras.size() == prompts->conversations.size());
    for (const conversation_extras& extras : prompts->extras) {
      require(extras.max_tokens.value_or(1) > 0);
      for (const follow_up& next : extras.follow_ups) require(!next.text.empty() && next.max_tokens.value_or(1) > 0);
    }
    if (const auto questions = drop_answers(*prompts)) {
      for (const std::string& messages : questions->conversations)
        require(nlohmann::json::parse(messages).back().at("role") != "assistant");
      require(drop_answers(*questions).value() == *questions);
    }
    require(parse_prompt_file(saved_on_windows(detail::decode_text(bytes).value()), name).value() == *prompts);
  }
  return 0;
}
