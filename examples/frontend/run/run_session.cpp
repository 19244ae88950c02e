#include "frontend/run/run_session.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include "frontend/cli/command_line.hpp"
#include "frontend/commands/report_text.hpp"
#include "frontend/display/plan_text.hpp"
#include "frontend/host/file_locks.hpp"
#include "frontend/host/files.hpp"
#include "frontend/host/hardware_detection.hpp"
#include "frontend/host/process.hpp"
#include "frontend/run/run_observer.hpp"
#include "frontend/run/sweep_driver.hpp"
#include "frontend/run/transport_runner.hpp"
#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/report/detail/row_counts.hpp"
#include "speedmatrix/report/detail/users_carried.hpp"

namespace speedmatrix::frontend {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", ::gmtime_r(&now, &parts))};
}

/// Other tools obey these variables, so a user may count on them. Their values can hold a password.
std::string proxy_hint() {
  for (const char* name : {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0')
      return std::string(" (") + name + " is set, but proxies are not used: connect directly, or through a tunnel)";
  }
  return {};
}

/// The most that any cell still to be measured has open at once.
int connections_needed(const sweep_result& planned) {
  const plan& settings = planned.run.settings;
  int most = settings.search ? *std::max_element(settings.concurrency.begin(), settings.concurrency.end()) : 1;
  for (const decode_cell& cell : planned.decode) {
    if (detail::rounds_left(cell, settings) == 0) continue;
    most = std::max(most, cell.concurrency);
    if (!cell.request_rate) continue;
    const double arrivals = *cell.request_rate * to_seconds(settings.warmup + settings.duration);
    const double upper_bound = arrivals + 6 * std::sqrt(arrivals) + 6;
    most = std::max(most, static_cast<int>(std::min<double>(upper_bound, settings.open_loop->max_in_flight)));
  }
  return most + 4 * static_cast<int>(planned.run.replicas.size());  // Each has its own probes and gauges.
}

/// Why --strict fails a run whose rows are otherwise in order. Empty if it doesn't.
std::string strict_failure(const sweep_result& measured) {
  if (detail::count_rows(measured, cell_status::valid) == 0) return "--strict: no row has a figure.\n";
  const auto doubted = detail::count_rows_if(measured, [](const auto& row) { return !row.warnings.empty(); });
  return doubted > 0 ? "--strict: " + detail::counted(doubted, "row") + " with a warning.\n" : "";
}

std::string shortfall_text(const decode_cell& cell, const service_target& target) {
  if (cell.status != cell_status::valid) return detail::lower_case(detail::status_title(cell.status));
  if (!detail::target_verdict(cell, target).has_value()) return "could not test it";
  const std::string cause = detail::cause_of_miss(cell, target);
  return cause == detail::misses_the_target ? detail::format_share(cell.slo_share) + " of requests met it" : cause;
}

/// Why --require-slo fails a run that has finished. Empty if it doesn't.
std::string target_failure(const sweep_result& measured) {
  if (measured.run.slo_met != false) return {};
  constexpr std::size_t most_named = 3;
  const std::vector<const decode_cell*> cells = detail::cells_short_of_target(measured);
  const detail::context_labels label(measured);
  std::vector<std::string> named;
  for (std::size_t i = 0; i < std::min(cells.size(), most_named); ++i)
    named.push_back(detail::cell_label(*cells[i], label) + " (" +
                    shortfall_text(*cells[i], *measured.run.settings.slo) + ')');
  if (cells.size() > most_named) named.push_back("and " + detail::grouped(cells.size() - most_named) + " more");
  return (measured.run.settings.search ? "--require-slo: the search found no load that meets the target, down to "
                                       : "--require-slo: the target is not met at ") +
         detail::join(named, ", ") + ".\n";
}

std::string loss_text(const run_info& run) {
  if (run.lost_replicas.empty()) return "The server was lost, and the sweep ended early.\n";
  return "The sweep ended early, because it lost " + detail::counted(run.lost_replicas.size(), "replica") + ": " +
         detail::join(run.lost_replicas, ", ") + '\n';
}

class run_session {
 public:
  run_session(run_request request, const run_hooks& hooks, transport_runner& runner)
      : request_(std::move(request)), hooks_(hooks), runner_(runner) {
    catch_interrupts(display_.is_live());
  }

  result<int> run() {
    if (const result<void> usable = request_.dry_run ? result<void>() : store_.check(); !usable) return usable.error();
    result<std::optional<sweep_result>> earlier = store_.earlier_run();
    if (!earlier) return earlier.error();
    const result<void> recordable = request_.dry_run ? result<void>() : requests_.check(earlier->has_value());
    if (!recordable) return recordable.error();
    if (request_.output.resume && !*earlier) request_.notices.emplace_back("there is nothing to resume yet");
    if (const unsigned cores = std::thread::hardware_concurrency();
        !request_.server.url.empty() && cores > 0 && std::cmp_greater(request_.workers, cores))
      request_.notices.push_back("--workers is above the " + detail::counted(cores, "core") +
                                 " here, so some will wait");
    for (const std::string& notice : request_.notices) observer_.on_note(notice);
    if (const result<void> ready = detect_model_and_hardware(); !ready) return ready.error();

    result<sweep_result> measured =
        driver_.run(std::move(request_.settings), {.hardware = request_.hardware,
                                                   .engine = request_.engine,
                                                   .estimated_kv_budget = request_.estimated_kv_budget,
                                                   .resume_from = std::move(*earlier),
                                                   .dry_run = request_.dry_run,
                                                   .started_at = utc_now(),
                                                   .observer = &observer_,
                                                   .label = std::string(detail::trimmed(request_.label))});
    display_.end_progress();
    if (!measured || setup_error_) {
      store_.abandon();
      return setup_error_ ? *setup_error_ : measured.error();
    }
    observer_.add_notes_to(*measured);
    return request_.dry_run ? show_plan(*measured) : save_and_report(*measured);
  }

 private:
  /// The model and the hardware go into the sweep, yet depend on what the server is.
  result<void> detect_model_and_hardware() {
    const bool picks_model = request_.settings.model.empty() && !hooks_.preferred_model.empty();
    const std::optional<int> local_port = runner_.local_port();
    if (!picks_model && !request_.detection.server_is_local.value_or(local_port.has_value())) return {};
    const result<sweep_result> seen = driver_.discover(request_.settings);
    if (!seen) return seen.error();
    if (picks_model && lists_model(runner_, hooks_.preferred_model)) request_.settings.model = hooks_.preferred_model;

    detected_hardware detected = detect_hardware(request_, local_port, seen->simulated);
    for (const std::string& note : detected.notes) observer_.on_note(note);
    request_.hardware = std::move(detected.hardware);
    if (!detected.gpus.empty() && request_.detection.monitor_gpus && !request_.dry_run)
      observer_.monitor(detected.gpus);
    return {};
  }

  void on_plan(const sweep_result& planned, nanoseconds expected_time) {
    plan_ = plan_text(planned, expected_time);
    const std::string addition = hooks_.after_plan ? hooks_.after_plan(planned) : "";
    if (const result<void> ready = request_.dry_run ? result<void>() : prepare(planned); !ready) {
      setup_error_ = ready.error();
      return driver_.stop();
    }
    if (!store_.path().empty()) plan_ += plan_entry("Result", store_.path());
    if (!requests_.path().empty() && !request_.dry_run) plan_ += plan_entry("Requests", requests_.path());
    plan_ += addition;
    if (request_.dry_run) return;
    display_.show(planned);
    display_.write_lines(plan_ + (display_.is_live() ? "" : "\n"));
    display_.flush();
  }

  result<void> prepare(const sweep_result& planned) {
    const bool uses_sockets = !request_.server.url.empty();
    const int for_workers = (request_.workers - 1) * (3 + 2 * static_cast<int>(request_.replica_urls.size() + 1));
    result<void> ready = uses_sockets ? reserve_connections(connections_needed(planned) + for_workers) : result<void>();
    if (ready && (!request_.output.path.empty() || !planned.simulated || request_.format == "json"))
      ready = check_result_size(planned);
    if (!ready) return ready;
    // The files are checked again, because waiting for a server can take long.
    const folder_turn turn(request_.output.path.empty() ? requests_.path() : request_.output.path);
    ready = store_.check();
    if (ready) ready = requests_.check(request_.output.resume && has_content(request_.output.path));
    if (ready) ready = requests_.begin(planned);
    return ready ? store_.begin(planned) : ready;
  }

  result<int> show_plan(const sweep_result& planned) {
    const bool as_text = request_.format == "text" || request_.format == "summary";
    if (!as_text) display_.write_lines(plan_);
    return print_and_finish(as_text ? plan_ : report_text(planned, request_.format));
  }

  result<void> show_report(const sweep_result& measured) {
    const bool can_append = request_.format == "text" || request_.format == "markdown";
    const std::string format = can_append || request_.format == "summary" ? request_.format : "text";
    const std::string addition = hooks_.after_report ? '\n' + hooks_.after_report(measured, format) : "";
    display_.write_lines("\n");
    display_.flush();
    result<void> printed = print(report_text(measured, request_.format, store_.path()) + (can_append ? addition : ""));
    if (!can_append) display_.write_lines(addition);
    return printed;
  }

  result<int> save_and_report(const sweep_result& measured) {
    static_cast<void>(requests_.end_row());  // That of an interrupted row. A failure is told below.
    const result<void> saved = store_.save(measured, true);
    const result<void> printed = show_report(measured);
    const run_outcome outcome = measured.run.outcome;
    const auto failures = detail::count_rows(measured, cell_status::failed);

    std::string closing;
    if (outcome == run_outcome::interrupted) closing += "Interrupted.\n";
    if (outcome == run_outcome::server_lost) closing += loss_text(measured.run);
    if (failures > 0) closing += detail::counted(failures, "row") + " failed.\n";
    if (!printed) closing += "The report is lost: " + printed.error().message + ".\n";
    if (!saved) closing += "The result file is not up to date: " + saved.error().message + ".\n";
    if (requests_.lost_rows() > 0) {
      closing += "The requests of " + detail::counted(requests_.lost_rows(), "row") +
                 " are missing: " + requests_.cause_of_loss() + ".\n";
    }
    if (request_.strict) closing += strict_failure(measured);
    if (request_.require_slo) closing += target_failure(measured);
    const bool all_well = closing.empty();
    if (const std::string path = detail::printable(store_.path()); !path.empty()) {
      if (saved) closing += "Saved to " + path + '\n';
      if (outcome != run_outcome::finished || failures > 0) {
        closing += "To measure the rest, run this again with --output " + path + " --resume" +
                   (request_.output.overwrite ? " in place of --overwrite\n" : "\n");
      }
    }
    if (!detail::has_measured_row(measured)) closing += "Nothing was measured; the report says why.\n";
    if (!closing.empty()) display_.write_lines('\n' + closing);
    if (outcome == run_outcome::interrupted) return exit_status::interrupted;
    return all_well ? exit_status::done : exit_status::failed;
  }

  run_request request_;
  const run_hooks& hooks_;
  transport_runner& runner_;
  progress_display display_{request_.display};
  request_store requests_{request_.output};
  result_store store_{request_.output, std::bind_front(&request_store::make_room_for, &requests_)};
  run_observer observer_{display_, store_, requests_,
                         [this](const sweep_result& planned, nanoseconds time) { on_plan(planned, time); }};
  sweep_driver driver_{runner_};
  std::string plan_;
  std::optional<error> setup_error_;  ///< Why we stopped the sweep before any load.
};

std::vector<server_options> all_servers(const run_request& request) {
  std::vector<server_options> servers{request.server};
  for (const std::string& url : request.replica_urls) servers.emplace_back(request.server).url = url;
  return servers;
}

}  // namespace

result<int> perform_run(run_request request, const run_hooks& hooks) {
  const auto runner = request.server.url.empty() ? make_simulated_runner(request.profile, request.workers)
                                                 : make_live_runner(all_servers(request), request.workers);
  if (!runner) return runner.error();
  if (request.hardware.type.empty()) request.hardware.type = (*runner)->simulated_hardware();
  result<int> status = run_session(std::move(request), hooks, **runner).run();
  if (status) return status;
  const std::string hint = status.error().kind == error_kind::unreachable ? proxy_hint() : "";
  std::string message = (*runner)->server().redact(status.error().message);
  for (const transport* replica : (*runner)->replicas()) message = replica->redact(std::move(message));
  return error{status.error().kind, message + hint};
}

}  // namespace speedmatrix::frontend
