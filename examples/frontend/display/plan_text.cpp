#include "frontend/display/plan_text.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "frontend/display/progress_text.hpp"
#include "speedmatrix/core/detail/rounds.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/report/detail/setup_facts.hpp"

namespace speedmatrix::frontend {
namespace {

std::string number_list(const std::vector<int>& numbers) {
  return detail::list_text(numbers, [](int number) { return std::to_string(number); });
}

std::string server_entries(const sweep_result& planned) {
  const engine_info& engine = planned.engine;
  const std::string version = engine.version.empty() ? "" : ' ' + engine.version;
  const run_info& run = planned.run;
  const std::string place = !run.replicas.empty() ? ", " + detail::counted(run.replicas.size(), "replica")
                            : detail::contains(run.server, "://") ? " at " + run.server
                                                                  : "";
  std::string text = plan_entry("Server", engine.name + version + place);
  if (!run.replicas.empty()) text += plan_entry("Replicas", detail::join(run.replicas, ", "));
  const bool renamed = !engine.model.empty() && engine.model != engine.served_model;
  text += plan_entry("Model", engine.served_model + (renamed ? " (" + engine.model + ')' : ""));

  std::vector<std::string> limits;
  limits.push_back(engine.model_length ? "length " + detail::grouped(*engine.model_length) : "length unknown");
  limits.push_back(engine.kv_budget
                       ? "KV budget " + detail::grouped(*engine.kv_budget) + " (" + engine.kv_budget_source + ')'
                       : "KV budget unknown");
  if (engine.running_limit) limits.push_back(detail::grouped(*engine.running_limit) + " at once");
  return text +
         plan_entry("Limits", detail::join(limits, ", ") + (run.replicas.empty() ? "" : ", for all replicas together"));
}

std::string prompts_text(const run_info& run) {
  const plan& settings = run.settings;
  const std::string file = settings.prompts ? settings.prompts->name : "";
  if (run.conversations_sent) {
    return "each with the next conversation of " + file +
           (run.conversations_sent > 0 ? ", after the " + detail::grouped(*run.conversations_sent) + " sent before"
                                       : "");
  }
  const char* prompts = settings.conversation                    ? "each with its conversation so far"
                        : !detail::has_row_prompts(settings)     ? "each with a new prompt"
                        : settings.prefix == prefix_mode::shared ? "one shared prompt per context"
                                                                 : "distinct prompts";
  return prompts + (settings.prompts ? ", cut from the text of " + file : "");
}

std::string request_entries(const run_info& run) {
  const plan& settings = run.settings;
  const std::string output = settings.prompts && settings.prompts->sets_output_limits ? "the file's output lengths"
                             : settings.output_lengths
                                 ? "output lengths " + detail::as_distribution::text(*settings.output_lengths)
                                 : "up to " + detail::counted(settings.max_tokens.value_or(0), "output token");
  const std::string shared = detail::shared_prefix_text(settings);
  return plan_entry("Requests", output + ", " + prompts_text(run)) +
         (shared.empty() ? "" : plan_entry("Shared", shared));
}

/// After a list of rates or speed-ups.
std::string search_remark(const plan& settings) { return settings.search ? "; searched, up to the highest" : ""; }

std::string trace_entries(const sweep_result& planned) {
  std::string text;
  for (const detail::page_entry& fact : detail::trace_facts(planned).entries) text += plan_entry(fact.term, fact.text);
  const plan& settings = planned.run.settings;
  return text + plan_entry("Replay", detail::trace_text(*settings.trace) + search_remark(settings));
}

std::string axis_entries(const plan& settings) {
  std::string text;
  if (const auto& lengths = settings.prompt_lengths) {
    text = plan_entry("Prompts", detail::as_distribution::text(*lengths) + " tokens, with a median of " +
                                     detail::grouped(lengths->median()));
  } else {
    text = plan_entry("Contexts", detail::list_text(settings.contexts, detail::context_label));
  }
  if (!settings.sustained && !settings.burst && !settings.conversation && !settings.interference) return text;
  const int highest = *std::max_element(settings.concurrency.begin(), settings.concurrency.end());
  return text +
         plan_entry(settings.conversation ? "Users" : "Concurrency",
                    settings.search ? "searched, up to " + std::to_string(highest) : number_list(settings.concurrency));
}

std::string mode_entries(const run_info& run) {
  const plan& settings = run.settings;
  const std::string window = (settings.precision ? "up to " : "") + detail::seconds_text(settings.duration) +
                             " a cell, after " + detail::seconds_text(settings.warmup) + " of warm-up";
  std::string text;
  if (settings.sustained) text += plan_entry("Sustained", settings.stagger ? "staggered; at least " + window : window);
  if (settings.burst) text += plan_entry("Burst", detail::burst_text(*settings.burst));
  if (const auto& load = settings.open_loop)
    text += plan_entry("Open loop", detail::open_loop_text(*load) + search_remark(settings) + "; " + window);
  if (const auto& load = settings.conversation)
    text += plan_entry("Conversation", detail::turns_text(*load, run) + "; " + window);
  if (const auto& load = settings.interference)
    text += plan_entry("Interference", detail::interference_text(*load) + (load->streams ? "" : "; " + window));
  if (settings.allow_queueing) text += plan_entry("Queueing", "allowed above the running limit");
  return text;
}

std::string load_entries(const sweep_result& planned) {
  const plan& settings = planned.run.settings;
  const auto label = [](const prefill_point& point) { return detail::context_label(point.context); };
  std::string text = planned.prefill.empty() ? "" : plan_entry("Prefill", detail::list_text(planned.prefill, label));
  const std::string target = settings.slo ? plan_entry("Target", detail::target_text(*settings.slo)) : "";
  if (settings.trace) return text + trace_entries(planned) + target;
  // Interference with streams of its own uses neither the axes nor the lengths.
  if (!settings.burst && !detail::has_timed_cells(settings)) return text + mode_entries(planned.run) + target;
  return text + axis_entries(settings) + mode_entries(planned.run) + target + request_entries(planned.run);
}

/// A flag a line, continued as a shell takes them.
std::string preset_entries(const plan& settings) {
  if (!settings.preset) return {};
  const std::string name = detail::as_preset::text(*settings.preset);
  std::string_view flags = settings.preset->flags;
  std::string text =
      plan_entry("Workload", name + (flags.empty() ? ", with every part overridden" : ", which stands for"));
  while (!flags.empty()) {
    const std::size_t end = std::min(flags.find(" --"), flags.size());
    text += plan_entry("", std::string(flags.substr(0, end)) + (end < flags.size() ? " \\" : ""));
    flags.remove_prefix(std::min(end + 1, flags.size()));
  }
  return text;
}

/// "32K × 128; 64K × 64, 128", then the first one's reason.
std::string skipped_entry(const sweep_result& planned, cell_status status) {
  std::string rows;
  std::string example;
  std::optional<row_key> last;
  const auto add = [&](const auto& row) {
    if (row.pending || row.status != status) return;
    const row_key key = key_of(row);
    if (!last) example = row_name(key) + ": " + row.reason;
    const bool continues =
        last && last->place == key.place && last->mode == key.mode && row_name(key).ends_with(column_name(key));
    rows += continues ? ", " + column_name(key) : (last ? "; " : "") + row_name(key);
    last = key;
  };
  std::for_each(planned.prefill.begin(), planned.prefill.end(), add);
  std::for_each(planned.decode.begin(), planned.decode.end(), add);
  if (rows.empty()) return {};
  return plan_entry("Skipped", std::string(status_text(status)) + ": " + rows) + plan_entry("", '(' + example + ')');
}

std::string work_entries(const sweep_result& planned, nanoseconds expected_time) {
  const auto count = [](const auto& rows, auto wanted) { return std::count_if(rows.begin(), rows.end(), wanted); };
  const auto pending = [&](const auto& row) { return detail::rounds_left(row, planned.run.settings) > 0; };
  const auto kept = [](const auto& row) {
    return row.status == cell_status::valid || row.status == cell_status::looped;
  };
  const auto kept_rows = count(planned.prefill, kept) + count(planned.decode, kept);
  const std::string resumed =
      kept_rows > 0 ? plan_entry("Resumed", detail::counted(kept_rows, "measured row") + " kept") : "";
  const auto points = count(planned.prefill, pending);
  const auto cells = count(planned.decode, pending);
  const bool searches = planned.run.settings.search;
  if (points + cells == 0 && !searches) return resumed + plan_entry("Time", "none: nothing is left to measure");
  const char* remark = detail::is_on_virtual_time(planned) ? "; that is virtual time, which passes in seconds"
                       : planned.run.settings.burst        ? "; the time for prefill and bursts is a guess"
                                                           : "; the time for prefill is a guess";
  const bool is_long = expected_time > std::chrono::minutes(10) && kept_rows == 0;
  const std::optional<int> rounds = planned.run.settings.repeat;
  return resumed + (rounds ? plan_entry("Rounds", std::to_string(*rounds) + ", each with new prompts") : "") +
         plan_entry("Time", "about " + rounded_time_text(expected_time) + " for " +
                                detail::counted(points, "prefill point") + " and " +
                                (searches ? "a search at each context" : detail::counted(cells, "cell")) + remark) +
         (is_long ? plan_entry("", "For a first look, --quick makes the plan small.") : "");
}

}  // namespace

std::string plan_entry(const std::string& label, const std::string& text) {
  constexpr std::size_t indent = 15;
  constexpr std::size_t room = 79 - indent;  // In bytes, which are never fewer than columns.
  const std::string clean = detail::printable(text);
  std::string entry = "  " + label + std::string(indent - 2 - label.size(), ' ');
  std::string_view rest = clean;
  while (rest.size() > room) {
    std::size_t gap = rest.rfind("; ", room - 1);
    gap = gap == std::string_view::npos ? rest.rfind(' ', room) : gap + 1;
    if (gap == std::string_view::npos) break;
    entry += std::string(rest.substr(0, gap)) + '\n' + std::string(indent, ' ');
    rest.remove_prefix(gap + 1);
  }
  return entry + std::string(rest) + '\n';
}

std::string plan_text(const sweep_result& planned, nanoseconds expected_time) {
  return (planned.simulated ? "Plan (SIMULATED: no real server is measured)\n" : "Plan\n") + server_entries(planned) +
         preset_entries(planned.run.settings) + load_entries(planned) +
         skipped_entry(planned, cell_status::over_capacity) + skipped_entry(planned, cell_status::not_run) +
         work_entries(planned, expected_time);
}

}  // namespace speedmatrix::frontend
