#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/number_text.hpp"

// A cell's place in a matrix, and the words for its load. Reports and the live view share them.

namespace speedmatrix::detail {

/// A row of a matrix.
struct matrix_row {
  std::int64_t context{0};
  std::optional<std::int64_t> injected_tokens{};

  auto operator<=>(const matrix_row&) const = default;
};

/// A column of a matrix.
struct load_level {
  int concurrency{0};
  std::optional<double> request_rate{};
  std::optional<double> speed_up{};

  auto operator<=>(const load_level&) const = default;

  double size() const { return speed_up.value_or(request_rate.value_or(concurrency)); }
};

inline matrix_row row_of(const decode_cell& cell) { return {cell.context, cell.injected_tokens}; }

inline load_level load_of(const decode_cell& cell) { return {cell.concurrency, cell.request_rate, cell.speed_up}; }

inline double load_size(const decode_cell& cell) { return load_of(cell).size(); }

/// "16", "2.5/s" or "2× speed"
inline std::string load_label(const load_level& load) {
  if (load.speed_up) return compact(*load.speed_up) + "× speed";
  return load.request_rate ? compact(*load.request_rate) + "/s" : grouped(load.concurrency);
}

/// What stands between a row's label and a load's.
inline std::string load_link(const load_level& load) { return load.speed_up ? " at " : " × "; }

/// What follows a context's label where prompts are injected: " (32K injected)".
inline std::string injection_label(const matrix_row& row) {
  return row.injected_tokens ? " (" + context_label(*row.injected_tokens) + " injected)" : "";
}

/// What the columns of a matrix count.
struct load_kind {
  const char* heading;
  const char* quantity;  ///< As in "a search of concurrency".
  const char* level;     ///< One column.
  const char* columns;   ///< As in "columns are simultaneous requests".
  const char* carried;   ///< The heading of the most that meets a target.
  const char* question;  ///< The title above that.
  const char* unit;      ///< After an amount that is no count, and so has no next one. Empty for a count.

  bool is_count() const { return *unit == '\0'; }
  std::string amount(double load) const { return is_count() ? grouped(load, 0) : compact(load) + unit; }
};

namespace load_kinds {
inline constexpr load_kind requests{"Requests at once",
                                    "concurrency",
                                    "concurrency level",
                                    "simultaneous requests",
                                    "Users carried",
                                    "how many users it carries",
                                    ""};
inline constexpr load_kind users{
    "Users", "users", "user count", "users, each in a conversation", "Users carried", "how many users it carries", ""};
inline constexpr load_kind streams{"Streams decoding",
                                   "concurrency",
                                   "concurrency level",
                                   "streams that decode meanwhile",
                                   "Users carried",
                                   "how many users it carries",
                                   ""};
inline constexpr load_kind arrivals{"Arrivals a second",
                                    "arrival rate",
                                    "arrival rate",
                                    "requests arriving a second",
                                    "Arrivals carried",
                                    "what rate it carries",
                                    "/s"};
inline constexpr load_kind speed_ups{"Replay speed",
                                     "replay speed",
                                     "replay speed",
                                     "multiples of the recorded speed",
                                     "Speed-up carried",
                                     "what speed-up it carries",
                                     "×"};
}  // namespace load_kinds

inline const load_kind& kind_of(const decode_cell& cell) {
  if (cell.speed_up) return load_kinds::speed_ups;
  if (cell.request_rate) return load_kinds::arrivals;
  if (cell.injected_tokens) return load_kinds::streams;
  // A cell that has not run has no turns to show what it is.
  return cell.first_turn_ttft_ms || cell.later_turn_ttft_ms || cell.mode == load_mode::conversation
             ? load_kinds::users
             : load_kinds::requests;
}

/// A load that needs no heading above it: "16 at once", "16 users", "2.5 a second".
inline std::string full_load_label(const decode_cell& cell) {
  const load_kind* kind = &kind_of(cell);
  if (kind == &load_kinds::users) return counted(cell.concurrency, "user");
  if (kind == &load_kinds::streams) return counted(cell.concurrency, "stream");
  if (kind == &load_kinds::arrivals) return compact(load_size(cell)) + " a second";
  return load_label(load_of(cell)) + (kind == &load_kinds::requests ? " at once" : "");
}

}  // namespace speedmatrix::detail
