#include "frontend/cli/plan_file.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"

// CLI11 reads the keys and arrays. Its version 2.1 cuts a string at '#', knows no escapes or multi-line strings, and
// takes a comment inside an array for a value. So it gets each statement without its comments and strings.

namespace speedmatrix::frontend {
namespace {

constexpr std::string_view string_mark = "\x01";
constexpr std::ptrdiff_t most_array_values = 1000;  // CLI11 splits an array in quadratic time.

struct toml_statement {
  std::string outline{};  ///< Without comments and blanks, and with `string_mark` for each string.
  std::vector<std::string> strings{};
};

error bad_statement(std::string what) { return {error_kind::bad_input, std::move(what)}; }

error needs_quotes() { return bad_statement("is not key = value, with text in straight quotes and JSON in '…'"); }

error malformed_array() { return bad_statement("has an array that lacks a comma or straight quotes"); }

error unknown_section() { return bad_statement("starts a section; a plan has none, or only [run]"); }

error unclosed_array() { return bad_statement("has an array that is not closed"); }

/// TOML's escapes are JSON's, plus a backslash that joins lines.
std::optional<std::string> without_escapes(std::string_view text) {
  std::string json = "\"";
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\' && text.substr(at + 1).starts_with('\n')) {
      at = std::min(text.find_first_not_of(" \t\n", at + 1), text.size()) - 1;
    } else if (c == '\\') {
      json += text.substr(at++, 2);
    } else {
      json += c == '"' ? "\\\"" : c == '\n' ? "\\n" : c == '\t' ? "\\t" : text.substr(at, 1);
    }
  }
  const nlohmann::json parsed = nlohmann::json::parse(json + '"', nullptr, false);
  if (!parsed.is_string()) return std::nullopt;
  std::string plain = parsed.get<std::string>();
  return plain.find('\0') == std::string::npos ? std::optional(std::move(plain)) : std::nullopt;
}

/// Takes the string that opens `rest`.
result<std::string> take_toml_string(std::string_view& rest) {
  const char quote = rest.front();
  const bool multi_line = rest.starts_with(std::string(3, quote));
  const std::string fence(multi_line ? 3 : 1, quote);
  std::size_t end = fence.size();
  while (end < rest.size() && !rest.substr(end).starts_with(fence) && (multi_line || rest[end] != '\n')) {
    end += quote == '"' && rest[end] == '\\' ? 2U : 1U;
  }
  if (end >= rest.size() || rest[end] != quote) return bad_statement("has a quote that is not closed");
  while (multi_line && rest.substr(end + 1).starts_with(fence)) ++end;  // The text itself may end with a quote.

  std::string_view text = rest.substr(fence.size(), end - fence.size());
  rest.remove_prefix(end + fence.size());
  if (text.starts_with('\n')) text.remove_prefix(1);
  if (quote == '\'') return std::string(text);
  if (std::optional<std::string> plain = without_escapes(text)) return std::move(*plain);
  return bad_statement("has an escape that can't be read; in '…', a backslash is plain text");
}

/// Adds a character from outside the strings, unless it can only be a part of one.
bool add_unquoted(std::string& outline, char c, bool after_blank) {
  const auto separates = [](char each) { return detail::contains("=,[]", {&each, 1}); };
  if (c < '!' || c > '~' || c == '`' || c == '{') return false;
  if (after_blank && !outline.empty() && !separates(outline.back()) && !separates(c)) return false;
  if (c == ']' && outline.ends_with(',')) outline.pop_back();
  outline += c;
  return true;
}

/// Why `c` can't follow `outline`. `rest` is the text after it.
error misplaced(char c, std::string_view outline, bool in_array, std::string_view rest) {
  if (c == '{' && outline.empty()) return bad_statement("starts JSON, but a plan is TOML: key = value");
  if (c == '{')
    return bad_statement(R"(has an inline table; quote the flag's value, as in '{"top_k": 20}' or 'ttft=2s,tps=20')");
  if (outline.starts_with('[')) return unknown_section();
  if (!in_array) return needs_quotes();
  if (c == '[') return outline.ends_with('=') ? unclosed_array() : bad_statement("has an array inside an array");
  return rest.find(']') < rest.find('[') ? malformed_array() : unclosed_array();
}

/// Takes a line, or all the lines of an array.
result<toml_statement> take_statement(std::string_view& rest) {
  toml_statement taken;
  bool in_array = false;
  bool after_blank = false;
  while (!rest.empty()) {
    const bool no_break_space = rest.starts_with("\u00A0");  // As pasted from a web page.
    if (no_break_space) rest.remove_prefix(1);
    const char c = no_break_space ? ' ' : rest.front();
    if (c == '"' || c == '\'') {
      result<std::string> text = take_toml_string(rest);
      if (!text) return text.error();
      taken.strings.push_back(std::move(*text));
      taken.outline += string_mark;
      continue;
    }
    rest.remove_prefix(c == '#' ? std::min(rest.find('\n'), rest.size()) : 1);
    if (c == '\n' && !in_array) break;
    const bool is_blank = detail::contains("# \t\n", {&c, 1});
    if ((c == '[' && in_array) || (!is_blank && !add_unquoted(taken.outline, c, after_blank)))
      return misplaced(c, taken.outline, in_array, rest);
    if (c == '[' || c == ']') in_array = c == '[';
    after_blank = is_blank;
  }
  if (in_array) return unclosed_array();
  return taken;
}

result<plan_file_entry> entry_of(toml_statement statement) {
  const std::string& outline = statement.outline;
  if (outline.starts_with('[')) return unknown_section();
  const std::size_t sign = outline.find('=');
  if (sign == 0 || sign == std::string::npos) return needs_quotes();
  // A key in base64 ends with one or two signs, and must not be shown as an unknown name.
  if (outline.find_first_not_of('=', sign) == std::string::npos) return bad_statement("has no value");
  plan_file_entry entry{.is_array = outline[sign + 1] == '[', .is_quoted = outline.ends_with(string_mark)};
  if (entry.is_array && !outline.ends_with(']')) return needs_quotes();
  if (std::ranges::count(outline, ',') >= most_array_values) return bad_statement("has more than 1,000 values");

  std::istringstream stream(outline);
  const std::vector<CLI::ConfigItem> items = CLI::ConfigTOML().from_config(stream);
  const auto item = std::ranges::find_if(items, [](const CLI::ConfigItem& each) { return !each.inputs.empty(); });
  entry.key = outline.substr(0, sign);
  if (item != items.end()) entry.values = item->inputs;
  if (!entry.is_array) entry.values = {detail::join(entry.values, ",")};  // As in `contexts = 8k,16k`.

  std::size_t restored = 0;
  if (entry.key == string_mark) entry.key = std::move(statement.strings[restored++]);
  for (std::string& value : entry.values) {
    if (value.find_first_not_of("0123456789_.") == std::string::npos) std::erase(value, '_');  // As in 4_096.
    if (value == string_mark) value = std::move(statement.strings[restored++]);
  }
  if (restored != statement.strings.size() || (entry.values.empty() && !outline.ends_with("[]")))
    return entry.is_array ? malformed_array() : needs_quotes();
  return entry;
}

}  // namespace

result<std::vector<plan_file_entry>> parse_plan_file(const std::string& bytes) {
  const result<std::string> text = detail::decode_text(bytes);
  if (!text) return text.error();
  std::vector<plan_file_entry> entries;
  std::size_t line = 1;
  for (std::string_view rest = *text; !rest.empty();) {
    const std::string_view before = rest;
    result<toml_statement> statement = take_statement(rest);
    if (!statement || (!statement->outline.empty() && statement->outline != "[run]")) {
      result<plan_file_entry> entry = statement ? entry_of(std::move(*statement)) : statement.error();
      if (!entry) return bad_statement("line " + std::to_string(line) + ' ' + entry.error().message);
      entry->line = line;
      entries.push_back(std::move(*entry));
    }
    line += static_cast<std::size_t>(std::ranges::count(before.substr(0, before.size() - rest.size()), '\n'));
  }
  return entries;
}

}  // namespace speedmatrix::frontend
