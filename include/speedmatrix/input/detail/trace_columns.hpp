#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/detail/typed_number.hpp"

// Finds the columns of a trace by their names.

namespace speedmatrix::detail {

/// A name without what differs between spellings: "Arrival Time (ms)" and "arrivalTimeMs" are "arrivaltime" in 0.001 s.
struct column_name {
  std::string stem{};
  std::optional<double> unit_seconds{};
};

inline std::vector<std::string> words_of_name(std::string_view name) {
  std::string spaced;
  char before = ' ';
  for (const char c : name.substr(0, 100)) {
    if (c >= 'A' && c <= 'Z' && before >= 'a' && before <= 'z') spaced += ' ';
    spaced += before = c;
  }
  spaced = plain_spelling(spaced);
  const std::vector<std::string_view> words = separated_pieces(spaced, " _-./()[]#@:*,\n");
  return {words.begin(), words.end()};
}

inline bool is_one_of(std::string_view word, std::string_view spaced_words) {
  while (!spaced_words.empty()) {
    const std::string_view known = spaced_words.substr(0, spaced_words.find(' '));
    if (known == word) return true;
    spaced_words.remove_prefix(std::min(known.size() + 1, spaced_words.size()));
  }
  return false;
}

inline column_name read_column_name(std::string_view name) {
  constexpr auto units = std::to_array<std::pair<std::string_view, double>>({
      {"s sec secs second seconds", 1},
      {"ms msec millis millisecond milliseconds", 1e-3},
      {"us µs μs usec micros microseconds", 1e-6},
      {"ns nanos nano nanoseconds", 1e-9},
      {"min minutes", 60},
  });
  const std::vector<std::string> words = words_of_name(name);
  column_name read;
  for (const std::string& word : words) {
    const auto unit = std::ranges::find_if(units, [&](const auto& known) { return is_one_of(word, known.first); });
    const bool is_inside = &word != &words.front() && &word != &words.back();
    const bool is_filler = is_one_of(word, "utc num n number of count usage") || (word == "in" && is_inside);
    if (unit != units.end() && &word == &words.back()) {
      read.unit_seconds = unit->second;
    } else if (!is_filler) {
      read.stem += word;
    }
  }
  return read;
}

/// The stems of each column, the likeliest first.
namespace column_stems {
inline constexpr std::string_view time =
    "arrivaltime arrival arrivedat arrivaltimestamp due starttime startedat starttimestamp requeststart timestamp "
    "requesttimestamp datetime sentat sent sendtime receivedat createdat created unixtime unixtimestamp epoch "
    "epochtime "
    "timeunix timeoffset offset start time requesttime ts t date";
inline constexpr std::string_view prompt =
    "prompttokens inputtokens contexttokens requesttokens inputlength promptlength inputlen promptlen prefilltokens "
    "prompttoken inputtoken inputtoks tokensin intokens tokensprompt tokensinput contextlength inputsequencelength isl "
    "inlen promptsize inputsize input in prompt";
inline constexpr std::string_view output =
    "outputtokens completiontokens generatedtokens responsetokens outputlength completionlength responselength "
    "outputlen completionlen responselen decodetokens generationtokens gentokens replytokens outputtoken "
    "completiontoken outputtoks tokensout outtokens tokenscompletion tokensoutput outputsequencelength osl outlen "
    "outputsize output out completion maxtokens maxcompletiontokens maxnewtokens";
inline constexpr std::string_view session = "sessionid conversationid session conversation";
inline constexpr std::string_view elapsed = "elapsedtime elapsed latency duration responsetime";
}  // namespace column_stems

/// Each is a place in `names`.
struct trace_columns {
  std::vector<std::string> names{};
  std::optional<std::size_t> time{};
  std::optional<std::size_t> date{};  ///< Where it has a column of its own.
  std::optional<std::size_t> prompt{};
  std::optional<std::size_t> output{};
  std::optional<std::size_t> session{};
  std::optional<std::size_t> elapsed{};
  std::optional<double> time_unit{};  ///< These two are in seconds.
  double elapsed_unit{1};
  std::string format{};  ///< Of a published trace, or empty.

  /// Of the three that a trace needs.
  int found() const { return (time ? 1 : 0) + (prompt ? 1 : 0) + (output ? 1 : 0); }

  /// The rest of a sentence about the header.
  std::string what_is_missing() const {
    std::vector<std::string> missing;
    if (!time) missing.emplace_back("the time (such as time_s, time_ms or timestamp)");
    if (!prompt) missing.emplace_back("the prompt's length (such as input_tokens)");
    if (!output) missing.emplace_back("the reply's length (such as output_tokens)");
    return "does not name " + join(missing, " or ") + ". It has: " + excerpt(join(names, ", "), 200);
  }
};

inline trace_columns find_trace_columns(std::vector<std::string> names) {
  std::vector<column_name> read(names.size());
  std::ranges::transform(names, read.begin(), read_column_name);
  const auto find = [&](std::string_view stems) -> std::optional<std::size_t> {
    for (const std::string_view stem : separated_pieces(stems, " ")) {
      if (const auto found = std::ranges::find(read, stem, &column_name::stem); found != read.end())
        return static_cast<std::size_t>(found - read.begin());
    }
    return std::nullopt;
  };
  trace_columns columns{.names = std::move(names),
                        .time = find(column_stems::time),
                        .date = find("date day"),
                        .prompt = find(column_stems::prompt),
                        .output = find(column_stems::output),
                        .session = find(column_stems::session),
                        .elapsed = find(column_stems::elapsed)};
  if (!columns.time) {  // A column may be named by its unit alone.
    for (std::size_t i = 0; i < read.size() && !columns.time; ++i) {
      if (read[i].stem.empty() && read[i].unit_seconds) columns.time = i;
    }
  }
  if (!columns.time) return columns;
  if (columns.date == columns.time) columns.date.reset();
  columns.time_unit = read[*columns.time].unit_seconds;

  const bool has_timestamp = read[*columns.time].stem == "timestamp" && !columns.time_unit;
  if (has_timestamp && find("contexttokens") && find("generatedtokens")) columns.format = "Azure";
  if (has_timestamp && find("requesttokens") && find("responsetokens") && find("logtype totaltokens model")) {
    columns.format = "BurstGPT";
    columns.time_unit = 1;
  } else if (columns.elapsed && !read[*columns.elapsed].unit_seconds) {
    columns.elapsed.reset();
  }
  if (columns.elapsed) columns.elapsed_unit = read[*columns.elapsed].unit_seconds.value_or(1);
  return columns;
}

}  // namespace speedmatrix::detail
