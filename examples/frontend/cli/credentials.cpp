#include "frontend/cli/credentials.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>

#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend {
namespace {

/// The length of the shell word that opens `text`.
std::size_t word_length(std::string_view text) {
  char quote = 0;
  std::size_t at = 0;
  for (; at < text.size() && (quote != 0 || !detail::trimmed(text.substr(at, 1)).empty()); ++at) {
    if (text[at] == '\\' && quote != '\'') {
      ++at;
    } else if (text[at] == quote) {
      quote = 0;
    } else if (quote == 0 && (text[at] == '"' || text[at] == '\'')) {
      quote = text[at];
    }
  }
  return std::min(at, text.size());
}

bool names_credential(std::string_view name) {
  constexpr std::array<std::string_view, 5> endings{"key", "keys", "token", "password", "secret"};
  const std::string lowered = detail::lower_case(name.substr(0, name.find_last_not_of("\"'") + 1));
  return std::any_of(endings.begin(), endings.end(), [&](std::string_view end) { return lowered.ends_with(end); });
}

/// Where the secret starts in a word such as HF_TOKEN=x, --api-key=x or --env=HF_TOKEN=x.
std::optional<std::size_t> assigned_secret(std::string_view word) {
  for (std::size_t at = word.find('='); at != std::string_view::npos; at = word.find('=', at + 1)) {
    if (names_credential(word.substr(0, at))) return at + 1;
  }
  return std::nullopt;
}

}  // namespace

std::string without_credentials(std::string_view command) {
  std::string masked;
  bool after_secret_flag = false;  // It holds until the next flag, because vLLM's --api-key takes several keys.
  bool first_value = false;        // A key may start with a dash.
  while (!command.empty()) {
    const std::string_view word = command.substr(0, std::max<std::size_t>(word_length(command), 1));
    command.remove_prefix(word.size());
    const std::size_t start = word.find_first_not_of("\\ \t\r\n");
    if (start == std::string_view::npos) {
      masked += word;
      continue;
    }
    const std::string_view bare = word.substr(std::min(word.find_first_not_of("\"'", start), word.size()));
    const bool is_flag = bare.starts_with(std::exchange(first_value, false) ? "--" : "-");
    if (after_secret_flag && !is_flag) {
      masked += "<redacted>";
    } else if (word.size() > start + 2 && word[start] == word.back() && bare.size() + start + 1 == word.size()) {
      // Quoted as a whole, as after `bash -c`: a command of its own.
      masked +=
          std::string(word.substr(0, start + 1)) + without_credentials(bare.substr(0, bare.size() - 1)) + word.back();
    } else if (const std::optional<std::size_t> secret = assigned_secret(word)) {
      masked += std::string(word.substr(0, *secret)) + "<redacted>";
    } else {
      masked += word;
    }
    if (is_flag) first_value = after_secret_flag = !detail::contains(word, "=") && names_credential(word);
  }
  return masked;
}

}  // namespace speedmatrix::frontend
