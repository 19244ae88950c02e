#include "frontend/cli/completion_scripts.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"

namespace speedmatrix::frontend {
namespace {

using completed_commands = std::vector<completed_command>;

/// Those that the flag lists, or those of a value such as "on|off". "N|P%" names two kinds of value.
std::vector<std::string> choices_of(const flag& entry) {
  if (!detail::contains(entry.value, "|") || detail::lower_case(entry.value) != entry.value) return entry.choices;
  const std::vector<std::string_view> choices = detail::separated_pieces(entry.value, "|");
  return {choices.begin(), choices.end()};
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (detail::contains(special, {&c, 1})) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string zsh_quoted(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string_view(R"('\'')") : std::string_view(&c, 1);
  return word + '\'';
}

std::string fish_quoted(std::string_view text) { return '\'' + with_backslashes(text, "\\'") + '\''; }

std::string program_names(const completed_commands& commands) {
  std::vector<std::string> names;
  for (const completed_command& each : commands) {
    if (each.subcommand.empty()) names.push_back(each.program);
  }
  return detail::join(names, " ");
}

completed_commands subcommands_of(const completed_command& parent, const completed_commands& commands) {
  completed_commands children;
  for (const completed_command& each : commands) {
    if (parent.subcommand.empty() && each.program == parent.program && !each.subcommand.empty())
      children.push_back(each);
  }
  return children;
}

std::string case_label(const completed_command& each) {
  return "    '" + each.program + (each.subcommand.empty() ? "" : ' ' + each.subcommand) + "')\n";
}

std::string bash_case(const completed_command& each, const completed_commands& commands) {
  std::vector<std::string> flags;
  std::vector<std::string> words;
  std::string values;
  bool takes_files = false;
  for (const completed_command& child : subcommands_of(each, commands)) words.push_back(child.subcommand);
  for (const completed_argument& argument : each.arguments) {
    if (argument.name.empty()) {
      words.insert(words.end(), argument.choices.begin(), argument.choices.end());
      takes_files |= argument.takes_file;
      continue;
    }
    flags.push_back(argument.name);
    if (argument.value.empty()) continue;
    const std::string offer = "flags='' files='' words='" + detail::join(argument.choices, " ") + '\'';
    values += "        " + argument.name + ") " + (argument.takes_file ? "return" : offer) + " ;;\n";
  }
  return case_label(each) + "      flags='" + detail::join(flags, " ") + "'\n      words='" + detail::join(words, " ") +
         (takes_files ? "' files=yes\n" : "'\n") +
         (values.empty() ? "" : "      case $previous in\n" + values + "      esac\n") + "      ;;\n";
}

/// A specification for zsh's `_arguments`.
std::string zsh_specification(const completed_argument& argument) {
  const auto plain = [](std::string_view text) { return with_backslashes(text, "\\[]:"); };
  const std::string action = argument.takes_file        ? "_files"
                             : argument.choices.empty() ? " "
                                                        : '(' + detail::join(argument.choices, " ") + ')';
  const std::string start = (argument.repeatable ? "*" : "") + argument.name;
  const std::string value = ':' + plain(argument.value) + ':' + action;
  if (argument.name.empty()) return zsh_quoted(start + value);
  const std::string help = '[' + plain(argument.help) + ']';
  return argument.value.empty() ? zsh_quoted(start + help) : zsh_quoted(start) + "$sign" + zsh_quoted(help + value);
}

std::string zsh_case(const completed_command& each, const completed_commands& commands) {
  std::string text = case_label(each);
  if (const completed_commands children = subcommands_of(each, commands); !children.empty()) {
    text += "      local -a subcommands=(\n";
    for (const completed_command& child : children)
      text += "        " + zsh_quoted(child.subcommand + ':' + child.help) + '\n';
    text += "      )\n      _describe command subcommands && return\n";
  }
  text += "      _arguments";
  for (const completed_argument& argument : each.arguments) text += " \\\n        " + zsh_specification(argument);
  return text + "\n      ;;\n";
}

std::string fish_options(const completed_argument& argument) {
  std::string options = argument.name.empty() ? "" : " -l " + argument.name.substr(2);
  if (!argument.name.empty() && !argument.value.empty()) options += argument.takes_file ? " -r -F" : " -x";
  if (!argument.choices.empty()) options += " -a " + fish_quoted(detail::join(argument.choices, " "));
  return options + " -d " + fish_quoted(argument.help);
}

std::string fish_lines(const completed_command& each, const completed_commands& commands) {
  const completed_commands children = subcommands_of(each, commands);
  std::string start = "complete -c " + each.program;
  std::string text = each.subcommand.empty() ? '\n' + start + " -e\n" : "\n";
  if (!children.empty() || !each.subcommand.empty()) start += " -n '__speedmatrix_command_is " + each.subcommand + '\'';
  for (const completed_command& child : children)
    text += start + " -a " + child.subcommand + " -d " + fish_quoted(child.help) + '\n';
  bool takes_files = false;
  for (const completed_argument& argument : each.arguments) {
    if (argument.name.empty() && argument.takes_file) {
      takes_files = true;
    } else {
      text += start + fish_options(argument) + '\n';
    }
  }
  return takes_files ? text : text + start + " -f\n";
}

}  // namespace

completed_command completion_of(const command& definition) {
  const std::size_t blank = definition.name.find(' ');
  completed_command completed{.program = definition.name.substr(0, blank),
                              .subcommand = blank == std::string::npos ? "" : definition.name.substr(blank + 1)};
  for (const flag_group& group : definition.groups) {
    if (group.listed == flag_group::listing::none) continue;
    for (const flag& entry : group.flags) {
      const bool positional = !entry.name.starts_with('-');
      completed_argument argument{.help = std::string(entry.help),
                                  .value = std::string(positional           ? entry.name
                                                       : needs_value(entry) ? entry.value
                                                                            : ""),
                                  .choices = choices_of(entry),
                                  .repeatable = entry.rules.repeatable};
      argument.takes_file = positional ? argument.choices.empty() : takes_path(entry);
      for (const std::string& name : names_of(entry)) {
        argument.name = positional ? "" : name;
        completed.arguments.push_back(argument);
      }
    }
  }
  completed.arguments.insert(completed.arguments.end(), {{"--help", "Show examples and the common flags"},
                                                         {"--help-all", "Show every flag"},
                                                         {"--version", "Show the version"}});
  return completed;
}

std::string bash_completion(const completed_commands& commands) {
  std::string script = R"bash(# Tab completion for bash 3.2 and later, from `speedmatrix completion bash`.
_speedmatrix() {
  local command=${1##*/} word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local flags='' words='' files=''
  COMPREPLY=()
  # --flag=value is one word in bash 3, and three in later versions.
  [[ $word != --*=* ]] || previous=${word%%=*}
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $command != speedmatrix || $COMP_CWORD == 1 ]] || command="$command ${COMP_WORDS[1]}"
  case $command in
)bash";
  for (const completed_command& each : commands) script += bash_case(each, commands);
  return script + R"bash(  esac
  if [[ $word == -* || -z $word$words$files ]]; then
    words="$words $flags"
  elif [[ -n $files ]]; then
    return # With no reply, bash completes file names.
  fi
  compopt +o default 2>/dev/null # Bash 3 lacks it, and offers files where nothing else fits.
  local IFS=$' \n'
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$words" -- "$2"))
}
complete -o default -F _speedmatrix )bash" +
         program_names(commands) + '\n';
}

std::string zsh_completion(const completed_commands& commands) {
  std::string script = "#compdef " + program_names(commands) + R"zsh(
# Tab completion for zsh, from `speedmatrix completion zsh`.
_speedmatrix() {
  local command=$service sign=''
  # Offer "--flag value", in which ~ is expanded, unless the line already has a --flag=value.
  (( ${words[(I)--*=*]} )) && sign='='
  if [[ $command == speedmatrix ]] && (( CURRENT > 2 )); then
    command+=" $words[2]"
    shift words
    (( CURRENT-- ))
  fi
  case $command in
)zsh";
  for (const completed_command& each : commands) script += zsh_case(each, commands);
  return script + R"zsh(  esac
}
if [[ $funcstack[1] == _speedmatrix ]]; then
  _speedmatrix "$@" # This file was found in $fpath.
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _speedmatrix )zsh" +
         program_names(commands) + "\nfi\n";
}

std::string fish_completion(const completed_commands& commands) {
  std::string script = R"fish(# Tab completion for fish, from `speedmatrix completion fish`.
function __speedmatrix_command_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
)fish";
  for (const completed_command& each : commands) script += fish_lines(each, commands);
  return script;
}

}  // namespace speedmatrix::frontend
