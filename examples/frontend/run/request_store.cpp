#include "frontend/run/request_store.hpp"

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "frontend/host/file_locks.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/request_lines.hpp"
#include "speedmatrix/report/request_file.hpp"

namespace speedmatrix::frontend {
namespace {

constexpr std::size_t max_line_bytes = std::size_t{1} << 20U;

/// The run's own row for the one that a line names.
const decode_cell* find_row(const sweep_result& planned, const decode_cell& row) {
  const auto cell = std::ranges::lower_bound(planned.decode, row.identity(), {}, &decode_cell::identity);
  return cell != planned.decode.end() && cell->identity() == row.identity() ? &*cell : nullptr;
}

/// A search adds its rows as it goes, so the result may not have the one that was under way.
bool could_be_searched(const plan& settings, const decode_cell& row) {
  const bool mode_is_run = (row.mode == load_mode::sustained && settings.sustained) ||
                           (row.mode == load_mode::burst && settings.burst) ||
                           (row.mode == load_mode::open_loop && settings.open_loop) ||
                           (row.mode == load_mode::conversation && settings.conversation) ||
                           (row.mode == load_mode::trace && settings.trace) ||
                           (row.mode == load_mode::interference && settings.interference);
  return settings.search && mode_is_run && std::ranges::count(settings.contexts, row.context) > 0 &&
         (row.concurrency == 0 || row.concurrency <= settings.concurrency.back());
}

/// How many rounds of that row a resumed run keeps. Nothing if it is no row of this run.
std::optional<int> kept_rounds(const sweep_result& planned, const decode_cell& row) {
  if (row.mode == load_mode::prefill) {
    const auto point = std::ranges::find(planned.prefill, row.context, &prefill_point::context);
    return point == planned.prefill.end() ? std::nullopt : std::optional(detail::rounds_done(*point));
  }
  if (const decode_cell* cell = find_row(planned, row)) return detail::rounds_done(*cell);
  return could_be_searched(planned.run.settings, row) ? std::optional(0) : std::nullopt;
}

/// The run's own record of the round that a line names, or null for a prefill point.
const decode_cell* find_round(const sweep_result& planned, const detail::request_row& row) {
  const decode_cell* cell = find_row(planned, row.cell);
  const auto round = static_cast<std::size_t>(row.round);
  return cell != nullptr && round < cell->rounds.size() ? &cell->rounds[round] : cell;
}

bool is_start_of_a_request(std::string_view line) {
  constexpr std::string_view opening = R"({"mode":")";
  return (line.starts_with(opening) || opening.starts_with(line)) && !detail::contains(line, "}\r{");
}

/// For each line of the file, whether it stays.
result<std::vector<bool>> lines_to_keep(const std::string& path, const sweep_result& planned) {
  const auto refusal = [&path](const std::string& cause) {
    return usage_error("can't resume '" + detail::excerpt(path) + "': " + cause);
  };
  std::vector<bool> kept;
  std::map<const decode_cell*, double> tokens;
  std::ifstream file(path, std::ios::binary);
  std::string buffer(max_line_bytes + 1, '\0');
  while (file.getline(buffer.data(), std::ssize(buffer))) {
    const std::string_view line(buffer.data(), static_cast<std::size_t>(file.gcount() - (file.eof() ? 0 : 1)));
    const std::optional<detail::request_row> row = detail::row_of_request_line(line);
    const std::optional<int> rounds = row ? kept_rounds(planned, row->cell) : std::nullopt;
    const bool cut_by_a_crash = !row && file.eof() && is_start_of_a_request(line);
    if (!rounds && !cut_by_a_crash && !detail::trimmed(line).empty())
      return refusal("line " + detail::grouped(kept.size() + 1) + " is no request of this run");
    kept.push_back(rounds && row->round < *rounds);
    if (kept.back()) tokens[find_round(planned, *row)] += static_cast<double>(row->cell.output_tokens.value_or(0));
  }
  if (!file.eof() && std::cmp_equal(file.gcount(), max_line_bytes))
    return refusal("line " + detail::grouped(kept.size() + 1) + " is longer than 1 MiB, so it is no request");
  if (!file.eof()) return refusal("it can't be read");
  for (const auto& [cell, sum] : tokens) {
    if (cell != nullptr && cell->output_tokens && static_cast<double>(*cell->output_tokens) != sum)
      return refusal("its lines don't add up to the result's rows, so they are from another run");
  }
  return kept;
}

result<void> drop_unfinished_rows(const std::string& path, const sweep_result& planned) {
  const result<std::vector<bool>> kept = lines_to_keep(path, planned);
  if (!kept) return kept.error();
  std::ifstream file(path, std::ios::binary);
  return write_atomically(path, [&](const text_sink& write) {
    std::string line;
    for (const bool stays : *kept) {
      if (std::getline(file, line) && stays) write(line += '\n');
    }
  });
}

}  // namespace

result<void> request_store::check(bool has_earlier_run) const {
  if (path().empty()) return {};
  if (leads_to_standard_output(path()))
    return usage_error("--requests-output can't be standard output, which gets the report");
  if (is_same_file(path(), options_.path))
    return usage_error("--requests-output and --output must name different files");
  if (result<void> unused = check_not_in_use(path()); !unused) return unused;
  if (has_content(path()) && !has_earlier_run && !options_.overwrite) {
    return usage_error('\'' + detail::excerpt(path()) + "' already exists" +
                       (options_.resume
                            ? ", but the result that it belongs to does not; remove it, or choose another name"
                            : "; add --resume to continue it, or --overwrite to replace it"));
  }
  return check_writable(path());
}

result<void> request_store::begin(const sweep_result& planned) {
  if (path().empty()) return {};
  simulated_ = planned.simulated;
  if (options_.resume && has_content(path())) {
    if (const result<void> dropped = drop_unfinished_rows(path(), planned); !dropped)
      return usage_error(dropped.error().message);
  }
  return file_.open(path(), options_.overwrite);
}

void request_store::add(const request_result& request, const decode_cell& row, time_point window_start) {
  if (file_.is_open()) file_.append(write_request(request, row, window_start, simulated_));
}

result<void> request_store::end_row() {
  result<void> written = file_.is_open() ? file_.commit() : result<void>();
  if (written) return written;
  ++lost_rows_;
  cause_of_loss_ = written.error().message;
  return written;
}

bool request_store::make_room_for(const std::string& result_path, std::size_t bytes) {
  const std::size_t rows = file_.make_room_for(result_path, bytes);
  if (rows == 0) return false;
  lost_rows_ += static_cast<std::int64_t>(rows);
  cause_of_loss_ = "the disk is full, and the result file needed their room";
  return true;
}

}  // namespace speedmatrix::frontend
