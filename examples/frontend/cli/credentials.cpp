#include "frontend/cli/credentials.hpp"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <utility>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/net/detail/credentials.hpp"

namespace speedmatrix::frontend {
namespace {

constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
constexpr std::string_view white_space = " \t\r\n";

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

/// How many characters of `set` open the text.
std::size_t run_of(std::string_view text, std::string_view set) {
  return std::min(text.find_first_not_of(set), text.size());
}

bool names_credential(std::string_view name) {
  const std::string lowered = detail::lower_case(name.substr(0, name.find_last_not_of("0123456789_") + 1));
  const auto ends_with = [&](std::string_view word) { return lowered.ends_with(word); };
  if (ends_with("bypass")) return false;
  return lowered == "sig" || ends_with("_pat") || ends_with("keys") || ends_with("secrets") ||
         ends_with("credentials") || std::ranges::any_of(detail::credential_words, ends_with);
}

/// Whether a credential's name follows the word `label` in the text, as in "name: HF_TOKEN".
bool has_credential_after(std::string_view label, std::string_view text) {
  for (bool after_label = false; !text.empty();) {
    const std::string_view word = text.substr(0, run_of(text, name_characters));
    text.remove_prefix(std::max<std::size_t>(word.size(), 1));
    if (word.empty()) continue;
    if (after_label && names_credential(word)) return true;
    after_label = detail::lower_case(word) == label;
  }
  return false;
}

/// The keys of some services give themselves away, under whatever name.
bool looks_like_a_key(std::string_view word) {
  const auto prefixes = {"hf_", "sk-", "nvapi-", "ghp_", "github_pat_", "glpat-"};
  return std::ranges::any_of(prefixes, [word](std::string_view prefix) {
    return word.starts_with(prefix) && word.size() >= prefix.size() + 20 &&
           std::ranges::any_of(word, [](char c) { return c >= 'A' && c <= 'Z'; });
  });
}

/// The length of the quoted string that opens `text`, or 0.
std::size_t quoted_length(std::string_view text) {
  if (text.empty() || !is_one_of(text[0], "\"'")) return 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0]) return at + 1;
    if (text[0] == '"' && is_one_of(text[at], "\\`")) ++at;
  }
  return 0;
}

/// Up to the end of the JSON object or the item of a YAML list in which `text` starts.
std::string_view rest_of_item(std::string_view text) {
  text = text.substr(0, 4096);
  for (std::size_t at = 0; at < text.size(); at += std::max<std::size_t>(quoted_length(text.substr(at)), 1)) {
    const bool ends_object = text[at] == '}' && at + 1 < text.size() && is_one_of(text[at + 1], ",]");
    if (ends_object || (text[at] == '\n' && detail::trimmed(text.substr(at)).starts_with("- ")))
      return text.substr(0, at);
  }
  return text;
}

/// The length of the "user:password" or token before a URL's host, or 0. People paste both @ and / unescaped.
std::size_t user_info_length(std::string_view text, bool after_scheme) {
  text = text.substr(0, 4096);
  // A password may hold an apostrophe, so only one that ends an item of a list ends the URL.
  text = text.substr(0, std::min(text.find_first_of(" \t\r\n\""), text.find("',")));
  const std::size_t mark = text.rfind('@');
  if (mark == std::string_view::npos || text.substr(mark).starts_with("@sha256:")) return 0;
  const std::size_t slash = text.find('/');
  if (text.find('@') < slash && after_scheme) return mark;
  const std::size_t colon = text.find(':');
  if (colon > std::min(slash, mark)) return 0;
  const bool is_port = colon + 1 + run_of(text.substr(colon + 1), "0123456789") == slash;
  // Digits and a slash can open a password too, so only a Git revision is let through.
  return is_port && text.substr(0, mark).ends_with(".git") ? 0 : mark;
}

/// Copies a command name by name. What follows a credential's name says where its value is.
class credential_masker {
 public:
  explicit credential_masker(std::string_view command) : rest_(command) {}

  std::string masked() && {
    while (!rest_.empty()) step();
    return std::move(out_);
  }

 private:
  void step() {
    if (rest_.starts_with("://")) {
      keep(3);
      return hide(user_info_length(rest_, true));
    }
    if (const std::size_t size = run_of(rest_, name_characters)) return on_word(size);
    const bool inside_a_word = !out_.empty() && is_one_of(out_.back(), name_characters);
    if (const std::size_t size = inside_a_word ? 0 : quoted_length(rest_)) return on_quoted(size);
    if (is_one_of(rest_[0], "[{")) ++brackets_;
    if (is_one_of(rest_[0], "]}") && brackets_ > 0) --brackets_;
    keep(rest_[0] == '\\' && rest_.size() > 1 && is_one_of(rest_[1], "\"'") ? 2 : 1);
  }

  void on_word(std::size_t size) {
    const std::string_view word = rest_.substr(0, size);
    if (looks_like_a_key(word)) return hide(size);
    const bool may_be_a_user = rest_.substr(size).starts_with(':') && !rest_.substr(size).starts_with("://") &&
                               !out_.ends_with('$') && !names_credential(word);
    if (const std::size_t login = may_be_a_user ? user_info_length(rest_, false) : 0) return hide(login);
    keep(size);
    after_name(word);
  }

  /// A quoted string is a name, or else a command of its own, as after `bash -c`.
  void on_quoted(std::size_t size) {
    const std::string_view inside = rest_.substr(1, size - 2);
    const std::size_t name = run_of(inside, name_characters);
    if (name == inside.size() && !looks_like_a_key(inside)) {
      keep(size);
      return after_name(inside);
    }
    // In "PASSWORD=a b", the blank is a part of the value, unless flags show that a command follows.
    const bool is_one_assignment = inside.substr(name).starts_with('=') && names_credential(inside.substr(0, name)) &&
                                   !detail::contains(inside, " -");
    keep(1);
    if (is_one_assignment) {
      keep(name + 1);
      hide(inside.size() - name - 1);
    } else {
      out_ += without_credentials(inside);
      rest_.remove_prefix(inside.size());
    }
    keep(1);
  }

  void after_name(std::string_view name) {
    if (name.empty() || name == "-") return;
    const std::string_view previous = std::exchange(previous_name_, name);
    if (!names_credential(name) && !is_value_of_credential(name, previous)) return;
    const std::size_t closers = run_of(rest_, "\\\"']}");
    const std::size_t sign = closers + run_of(rest_.substr(closers), " \t");
    if (sign < rest_.size() && is_one_of(rest_[sign], "=:")) return hide_assigned(sign, sign > closers);
    if (rest_.starts_with("\\\"")) keep(2);
    if (name.starts_with('-')) return hide_flag_values();
    // As in `ENV HF_TOKEN x`, `setx HF_TOKEN x` and `Bearer x`.
    const auto setters = {"env", "setenv", "setx", "set", "-x", "-gx", "setenvironmentvariable"};
    const std::string setter = detail::lower_case(previous);
    if (std::ranges::count(setters, setter) == 0 && detail::lower_case(name) != "bearer") return;
    keep(run_of(rest_, " \t,"));
    if (detail::lower_case(rest_.substr(0, 6)) != "-value") hide_value(value_length());
  }

  /// Kubernetes and PowerShell's Set-Item give a variable's name and value apart, in either order.
  bool is_value_of_credential(std::string_view name, std::string_view previous) const {
    if (name == "value") return names_credential(previous) || has_credential_after("name", rest_of_item(rest_));
    if (detail::lower_case(name) != "-value") return false;
    const std::string_view ahead = rest_.substr(0, 4096);
    const std::string line = std::string(line_so_far()).append(ahead.substr(0, ahead.find('\n')));
    return names_credential(previous) || has_credential_after("env", line);
  }

  /// No more than its last 4096 bytes.
  std::string_view line_so_far() const {
    const std::string_view tail = std::string_view(out_).substr(out_.size() - std::min<std::size_t>(out_.size(), 4096));
    return tail.substr(tail.rfind('\n') + 1);
  }

  void hide_assigned(std::size_t sign, bool is_spaced) {
    const bool is_key = rest_[sign] == ':';
    const std::size_t column = out_.size() - (out_.rfind('\n') + 1) - previous_name_.size();
    const bool is_list_item = !is_key && detail::trimmed(line_so_far()) == "- " + std::string(previous_name_);
    keep(sign + 1);
    if (is_key || is_spaced) keep(run_of(rest_, brackets_ > 0 ? white_space : " \t"));
    if (is_list_item) {
      // In YAML's "- PASSWORD=a b", the blank is a part of the value, unless flags show that a command follows.
      const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
      if (!detail::contains(line, " --") && quoted_length(rest_) <= line.size()) return hide(line.size());
    }
    if (rest_.starts_with('[')) {  // A list, or only the start of a word.
      rest_.remove_prefix(std::min(rest_.find(']'), rest_.size() - 1) + 1);
      rest_.remove_prefix(value_length());
      out_ += detail::redacted_mark;
      return;
    }
    if (!is_key || brackets_ > 0 || quoted_length(rest_) > 0) return hide_value(value_length());
    hide(yaml_value_length(column));
  }

  /// The rest of the line, and the lines under it that are indented further or are a list.
  std::size_t yaml_value_length(std::size_t key_column) const {
    std::size_t end = std::min(rest_.find_first_of("\r\n"), rest_.size());
    const bool starts_below = end == 0;
    while (end < rest_.size()) {
      const std::size_t line = end + run_of(rest_.substr(end), "\r\n");
      const std::size_t indent = run_of(rest_.substr(line), " \t");
      const bool is_item = starts_below && indent == key_column && rest_.substr(line + indent).starts_with("- ");
      if (indent <= key_column && !is_item) break;
      end = std::min(rest_.find_first_of("\r\n", line), rest_.size());
    }
    return end;
  }

  /// All up to the next flag, because vLLM's --api-key takes several keys. The first may start with a dash.
  void hide_flag_values() {
    for (bool first = true;; first = false) {
      keep_separators();
      const std::string_view word = rest_.substr(0, value_length());
      const std::string_view bare = word.substr(run_of(word, "\\\"'"));
      const bool ends_list = bare.starts_with('-') || word.ends_with(':') || word == "&&" || word == "|";
      if (word.empty() || (first ? bare.starts_with("--") : ends_list)) return;
      hide_value(word.size());
    }
  }

  /// Blanks, a list's commas and dashes, and what each shell ends a continued line with.
  void keep_separators() {
    const auto stands_alone = [this] { return rest_.size() > 1 && is_one_of(rest_[1], white_space); };
    while (!rest_.empty() && (is_one_of(rest_[0], " \t\r\n,") || (is_one_of(rest_[0], "-\\`^") && stands_alone())))
      keep(1);
  }

  /// A word of the shell, or an item of a list.
  std::size_t value_length() const {
    constexpr std::string_view inner_quote = "\\\"";  // Of a string within a string.
    if (const std::size_t end = rest_.starts_with(inner_quote) ? rest_.find(inner_quote, 2) : 0;
        end != 0 && end != std::string_view::npos)
      return end + 2;
    std::size_t at = 0;
    for (bool after_quote = false; at < rest_.size();) {
      const char c = rest_[at];
      const bool is_last = at + 1 == rest_.size() || is_one_of(rest_[at + 1], white_space);
      if (is_one_of(c, white_space) || (c == ';' && (after_quote || is_last))) break;
      if (brackets_ > 0 && is_one_of(c, ",]}")) break;
      after_quote = is_one_of(c, "\"'");
      const std::size_t quoted = quoted_length(rest_.substr(at));
      if (after_quote && quoted == 0) return rest_.size();  // The quote is never closed.
      at += after_quote ? quoted : c == '\\' ? 2 : 1;
    }
    return std::min(at, rest_.size());
  }

  /// In a list or an object the quotes stay, so that JSON is still JSON.
  void hide_value(std::size_t size) {
    const std::size_t quote = brackets_ > 0 && size > 0 && quoted_length(rest_) == size ? 1 : 0;
    keep(quote);
    hide(size - 2 * quote);
    keep(quote);
  }

  void keep(std::size_t size) {
    out_ += rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  void hide(std::size_t size) {
    if (size > 0) out_ += detail::redacted_mark;
    rest_.remove_prefix(size);
  }

  std::string_view rest_;
  std::string out_;
  std::string_view previous_name_;
  int brackets_{0};  ///< That are open.
};

}  // namespace

std::string without_credentials(std::string_view command) { return credential_masker(command).masked(); }

}  // namespace speedmatrix::frontend
