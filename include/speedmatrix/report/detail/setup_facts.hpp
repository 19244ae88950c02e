#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/core/detail/settings.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/report/detail/page.hpp"
#include "speedmatrix/report/matrix_table.hpp"

// What was measured, on what, and how.

namespace speedmatrix::detail {

/// A sweep fills in its contexts, so a result without them came from a file that records no plan.
inline bool has_recorded_plan(const sweep_result& measured) {
  const plan& settings = measured.run.settings;
  return !settings.contexts.empty() || settings.trace || settings.prompt_lengths;
}

/// Simulated, and not behind a socket.
inline bool is_on_virtual_time(const sweep_result& measured) {
  return measured.simulated && !contains(measured.run.server, "://");
}

inline std::string join_known(std::vector<std::string> parts, std::string_view separator) {
  std::erase(parts, "");
  return join(parts, separator);
}

/// "LFM2.5-8B-A1B on RTX PRO 6000 96GB"
inline std::string sweep_title(const sweep_result& measured) {
  const hardware_info& hardware = measured.hardware;
  std::string model = measured.engine.model.empty() ? measured.engine.served_model : measured.engine.model;
  if (model.empty()) model = measured.run.settings.model;
  model.erase(model.find_last_not_of('/') + 1);
  model.erase(0, model.rfind('/') + 1);

  // A host where no GPU was seen may still have one that nvidia-smi does not list.
  std::string machine = hardware.gpu.empty() && lower_case(hardware.type) == "cpu" ? hardware.cpu : hardware.gpu;
  if (!hardware.gpu.empty()) {
    if (hardware.gpu_count > 1) machine.insert(0, grouped(*hardware.gpu_count) + " × ");
    if (hardware.gpu_memory_gib && !contains(machine, "GB")) {
      machine += ' ' + format_figure(hardware.gpu_memory_gib, 0) + "GB";
    }
  }
  return join_known({model.empty() ? "Unnamed model" : model, machine}, " on ");
}

/// "FP8 weights: LFM2.5-8B-A1B on RTX PRO 6000 96GB"
inline std::string labelled_title(const sweep_result& measured) {
  return join_known({measured.run.label, sweep_title(measured)}, ": ");
}

inline std::string engine_summary(const engine_info& engine) {
  return join_known({engine.name, engine.version, engine.quantization}, " · ");
}

inline std::string tool_summary(const run_info& run) { return join_known({run.tool, run.tool_version}, " v"); }

inline page_facts hardware_facts(const sweep_result& measured) {
  const hardware_info& hardware = measured.hardware;
  page_facts facts;
  facts.add("Type", hardware.type);
  facts.add("GPU", hardware.gpu);
  if (hardware.gpu_count > 1) facts.add("GPUs", grouped(*hardware.gpu_count));
  if (hardware.gpu_memory_gib) {
    facts.add("VRAM", format_figure(hardware.gpu_memory_gib, 0) + (hardware.gpu_count > 1 ? " GB each" : " GB"));
  }
  facts.add("CPU", hardware.cpu);
  facts.add("OS", hardware.os);
  if (facts.entries.empty()) facts.add("Type", measured.simulated ? "None: the server is simulated" : "not known");
  return facts;
}

inline std::string kv_budget_text(const engine_info& engine) {
  if (!engine.kv_budget) return "not known";
  const std::string& source = engine.kv_budget_source;
  const std::string origin = source == "given"      ? "as given"
                             : source == "server"   ? "from the server"
                             : source == "estimate" ? "estimated from the server's figures"
                             : source == "geometry" ? "estimated from the model's geometry"
                                                    : source;
  return join_known({counted(*engine.kv_budget, "token"), origin}, ", ");
}

inline page_facts engine_facts(const engine_info& engine) {
  page_facts facts;
  facts.add("Engine", engine.name);
  facts.add("Version", engine.version);
  facts.add("Quantization", engine.quantization);
  facts.add("Backend", engine.backend);
  facts.add("Repository", engine.repository);
  facts.add("Build", engine.build);
  facts.add("Commit", engine.commit);
  if (engine.model_length) facts.add("Model length", counted(*engine.model_length, "token"));
  facts.add("KV budget", kv_budget_text(engine));
  if (engine.running_limit) facts.add("Running limit", counted(*engine.running_limit, "request"));
  if (engine.prompt_cache) facts.add("Prompt cache", switch_text(*engine.prompt_cache));
  facts.add("Speculation", engine.speculation);
  return facts;
}

/// Whether any cell uses the plan's warm-up and duration. A burst or a trace has neither.
inline bool has_timed_cells(const plan& settings) {
  return settings.sustained || settings.open_loop || settings.conversation ||
         (settings.interference && !settings.interference->streams);
}

/// Whether a row has prompts of its own, which its streams share or don't.
inline bool has_row_prompts(const plan& settings) {
  if (settings.interference && !settings.burst && !has_timed_cells(settings)) return false;
  return !settings.prompt_lengths && settings.shared_prefix == 0 && !settings.conversation && !settings.trace;
}

/// Recorded turns have lengths of their own.
inline std::string turns_text(const conversation_plan& chat, const run_info& run) {
  if (!run.conversations_sent) return conversation_text(chat);
  return "recorded turns, at most " + as_distribution::text(chat.turns) + ", think time " +
         seconds_text(chat.think_time);
}

inline std::string shared_prefix_text(const plan& settings) {
  if (settings.shared_prefix == 0) return {};
  return "the first " + counted(settings.shared_prefix, "token") + " of each prompt" +
         (settings.prefix_groups > 1 ? ", in " + counted(settings.prefix_groups, "group") : "");
}

/// The names are short enough for the plan, which shows these too.
inline page_facts trace_facts(const sweep_result& measured) {
  const run_info& run = measured.run;
  page_facts facts;
  if (const auto& replay = run.settings.trace) {
    const request_trace& file = *replay->recording;
    facts.add("Trace", join_known({file.name, file.format.empty() ? "" : '(' + file.format + ')'}, " "));
  }
  if (!run.trace) return facts;
  const trace_summary& trace = *run.trace;
  const auto lengths = [](std::int64_t p50, std::int64_t p99) {
    return "p50 " + grouped(p50) + ", p99 " + grouped(p99) + " tokens";
  };
  std::string span = format_figure(trace.span_seconds, 3);
  if (span.size() > 4 && span[span.size() - 4] == '.') span.erase(span.find_last_not_of('0') + 1);
  if (span.ends_with('.')) span.pop_back();
  facts.add("Recorded", counted(trace.requests, "request") + " over " + span + " s");
  facts.add("Prompts", lengths(trace.prompt_tokens_p50, trace.prompt_tokens_p99));
  facts.add("Outputs", lengths(trace.output_tokens_p50, trace.output_tokens_p99));
  // Without a figure, one of the run's notes says why.
  if (trace.ideal_cache_hit_share)
    facts.add("Ideal hits",
              format_figure(*trace.ideal_cache_hit_share * 100) + "% of prompt tokens, in an unbounded cache");
  const char* all_fit = measured.engine.model_length ? "none" : "not known: the server gives no model length";
  facts.add("Too long",
            trace.too_long == 0 ? all_fit : counted(trace.too_long, "request") + " over the model's length: skipped");
  if (trace.without_tokens > 0)
    facts.add("No tokens", counted(trace.without_tokens, "request") + " with no prompt or no reply: skipped");
  return facts;
}

inline void add_length_facts(page_facts& facts, const run_info& run) {
  const plan& settings = run.settings;
  if (settings.prompt_lengths) facts.add("Prompt lengths", as_distribution::text(*settings.prompt_lengths));
  if (settings.output_lengths) facts.add("Output lengths", as_distribution::text(*settings.output_lengths));
  if (settings.prompts && settings.prompts->sets_output_limits) {
    facts.add("Output lengths", "as the file gives them");
  } else if (settings.max_tokens && !settings.output_lengths && !settings.trace) {
    facts.add("Max output", counted(*settings.max_tokens, "token"));
  }
  facts.add("Shared prefix", shared_prefix_text(settings));
  if (!run.conversations_sent && has_row_prompts(settings))
    facts.add("Prefix", settings.prefix == prefix_mode::shared ? "shared: a row's streams send one prompt"
                                                               : "distinct: each stream has its own prompt");
}

inline void add_load_facts(page_facts& facts, const run_info& run) {
  const plan& settings = run.settings;
  if (settings.preset)
    facts.add("Workload", join_known({as_preset::text(*settings.preset), settings.preset->flags}, ": "));
  if (settings.sustained)
    facts.add("Decode test", settings.stagger ? "Streams staggered through their replies" : "Fixed duration");
  if (settings.allow_queueing) facts.add("Queueing", "allowed above the running limit");
  if (settings.burst) facts.add("Burst", burst_text(*settings.burst));
  if (settings.open_loop) facts.add("Open loop", open_loop_text(*settings.open_loop));
  if (settings.conversation) facts.add("Conversations", turns_text(*settings.conversation, run));
  if (settings.trace) facts.add("Replay", trace_text(*settings.trace));
  if (settings.interference) facts.add("Interference", interference_text(*settings.interference));
  if (has_timed_cells(settings) && settings.duration.count() > 0) {
    std::string window = seconds_text(settings.duration);
    if (settings.stagger) window += ", or up to three times that, to hold whole restarts";
    if (settings.precision) window += ", or until the rate is within ±" + compact(*settings.precision * 100) + '%';
    facts.add("Time per measurement", window);
  }
  if (settings.repeat > 1) facts.add("Rounds", grouped(*settings.repeat) + ": each figure is a mean over them");
  add_length_facts(facts, run);
  if (settings.prompts) facts.add("Prompts", settings.prompts->name);
  if (settings.slo) facts.add("Service target", target_text(*settings.slo));
  if (settings.temperature) facts.add("Temperature", compact(*settings.temperature));
  if (!settings.ignore_eos) facts.add("End of text", "respected");
  if (!settings.detect_loops) facts.add("Loop detection", "off");
  facts.add("Extra body", settings.extra_body);
}

inline std::string prefill_mode_text(const plan& settings) {
  if (settings.skip_prefill) return "Skipped";
  if (settings.prefill_samples > 1) return "Median of " + counted(settings.prefill_samples, "cold request");
  return "One cold request, before each row";
}

inline page_facts run_facts(const sweep_result& measured) {
  const run_info& run = measured.run;
  page_facts facts;
  facts.add("Label", run.label);
  facts.add("Model", measured.engine.model);
  facts.add("Served model", measured.engine.served_model);
  facts.add("Revision", measured.engine.revision);
  facts.add("Benchmark tool", tool_summary(run));
  facts.add("Server", run.replicas.empty() ? run.server : "");
  facts.add("Replicas", join(run.replicas, ", "));
  facts.add("Route", run.route);
  if (run.workers) facts.add("Workers", grouped(*run.workers));
  if (run.timestamps)
    facts.add("Timestamps",
              run.timestamps == timestamp_source::kernel ? "The kernel's, on arrival" : "Taken at each read");
  facts.add("Started", run.started_at);
  if (run.elapsed_seconds)
    facts.add("Took",
              format_figure(run.elapsed_seconds, 0) + (is_on_virtual_time(measured) ? " s of virtual time" : " s"));
  if (!has_recorded_plan(measured)) return facts;
  add_load_facts(facts, run);
  facts.add("Prefill mode", prefill_mode_text(run.settings));
  if (run.tool == run_info{}.tool) {  // Other tools have no such settings.
    if (has_timed_cells(run.settings)) facts.add("Warm-up", seconds_text(run.settings.warmup));
    facts.add("Seed", std::to_string(run.settings.seed));
  }
  return facts;
}

}  // namespace speedmatrix::detail
