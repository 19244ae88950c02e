#include "frontend/run/run_request.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "frontend/cli/run_flags.hpp"
#include "frontend/commands/report_files.hpp"
#include "frontend/commands/report_text.hpp"
#include "frontend/host/files.hpp"
#include "frontend/run/quick_plan.hpp"
#include "frontend/run/trace_input.hpp"
#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/prompt_file.hpp"

namespace speedmatrix::frontend {
namespace {

/// As llm-inference-bench reads them: the host may be a whole URL, which then has its scheme's port.
std::string url_from(std::string host, std::optional<int> port) {
  if (host.empty()) host = "localhost";
  const bool has_scheme = detail::contains(host, "://");
  if (!has_scheme && !host.starts_with('[') && std::count(host.begin(), host.end(), ':') > 1) host = '[' + host + ']';
  const std::size_t start = has_scheme ? host.find("://") + 3 : 0;
  const std::size_t end = std::min(host.find('/', start), host.size());
  const std::size_t last_mark = host.substr(start, end - start).find_last_of(":]@");
  const bool has_port = last_mark != std::string::npos && host[start + last_mark] == ':';
  if (!has_port && (port || !has_scheme)) host.insert(end, ':' + std::to_string(port.value_or(5000)));
  return host;
}

result<void> choose_server(run_flags& flags, const given_flags& /*given*/) {
  std::string& url = flags.request.server.url;
  if (!flags.host.empty() || flags.port) url = url_from(flags.host, flags.port);
  if (!url.empty() || flags.simulate) return {};
  return usage_error("name the server to measure, as in --url http://localhost:8000, or try --simulate");
}

result<void> find_api_key(run_flags& flags, const given_flags& given) {
  std::string& key = flags.request.server.api_key;
  if (!flags.api_key_file.empty()) {
    // The errors leave out the file's name, in case it is the key itself.
    const result<std::string> bytes = read_file(flags.api_key_file, 1);
    if (!bytes)
      return usage_error("--api-key-file: can't read it" +
                         bytes.error().message.substr(bytes.error().message.rfind(": ")));
    const result<std::string> text = detail::decode_text(*bytes);
    if (!text) return usage_error("--api-key-file: " + text.error().message);
    key = *text;
    if (detail::trimmed(key).empty() || detail::contains(detail::trimmed(key), "\n")) {
      return usage_error("--api-key-file: the file should hold the key alone, on one line");
    }
  } else if (const char* variable = std::getenv("OPENAI_API_KEY");
             variable != nullptr && !given.contains("--api-key")) {
    key = variable;
  }
  key = std::string(detail::trimmed(key));

  flags.request.engine.launch_command = detail::without_secret(flags.request.engine.launch_command, key);
  if (key.size() >= 8 && detail::contains(flags.request.settings.extra_body, key)) {
    return usage_error("--extra-body holds the API key, which belongs in a header; use --header");
  }
  return {};
}

result<void> choose_loads(run_flags& flags, const given_flags& given) {
  plan& settings = flags.request.settings;
  if (given.contains("--request-count") && given.contains("--duration")) {
    flags.request.notices.emplace_back("--duration has no effect on a burst");
  }
  if (flags.run_burst) {
    settings.sustained = true;
    settings.burst = settings.burst.value_or(burst_plan{});
    settings.burst->requests = flags.burst_request_count;
    settings.burst->warmup_requests = flags.burst_warmup_request_count;
  }
  if (given.contains("--prefill-only") && given.contains("--prefill-contexts") && !given.contains("--contexts")) {
    settings.contexts = *settings.prefill_contexts;
  }
  return {};
}

/// A preset can tell a changed setting by itself, but not one that was typed with its default.
result<void> override_preset(run_flags& flags, const given_flags& given) {
  std::optional<workload_preset>& preset = flags.request.settings.preset;
  for (const char* name : {"--concurrency", "--duration", "--prefix", "--shared-prefix", "--think-time",
                           "--turn-tokens", "--turns", "--warmup"}) {
    if (preset && given.contains(name)) preset->kept.emplace_back(name);
  }
  if (preset && given.contains("--decode-warmup-seconds")) preset->kept.emplace_back("--warmup");
  return {};
}

result<void> drop_recorded_answers(run_flags& flags, const given_flags& /*given*/) {
  std::optional<prompt_set>& prompts = flags.request.settings.prompts;
  if (!flags.drops_answers || !prompts) return {};
  result<prompt_set> questions = drop_answers(std::move(*prompts));
  if (!questions) return usage_error("--drop-answers: " + questions.error().message);
  prompts = std::move(*questions);
  return {};
}

/// A name that `report` would read as a format must not get JSON.
result<void> check_output_name(run_flags& flags, const given_flags& /*given*/) {
  const std::string format = chosen_format("", flags.request.output.path);
  if (format == "summary" || format == "text" || format == "json") return {};
  const std::string start = "--output names the result file, which is JSON; ";
  if (!check_report_format(format)) return usage_error(start + "end its name in .json");
  return usage_error(start + "for the report, add --format " + format +
                     " and redirect it with >, or make it later with `speedmatrix report`");
}

result<void> protect_inputs(run_flags& /*flags*/, const given_flags& given) {
  for (const char* reader :
       {"--prompts", "--trace", "--api-key-file", "--ca-file", "--config", "--draft-config", "--plan"}) {
    for (const char* writer : {"--output", "--requests-output"}) {
      if (given.contains(reader) && given.contains(writer) && writes_over(given.at(writer), given.at(reader)))
        return usage_error(std::string(writer) + " and " + reader + " must name different files");
    }
  }
  return {};
}

result<void> find_capacity(run_flags& flags, const given_flags& /*given*/) {
  run_request& request = flags.request;
  if (request.engine.kv_budget == 0) request.engine.kv_budget.reset();  // llm-inference-bench's "automatic".
  if (request.engine.model_length == 0) return usage_error("--model-length: it must be above 0");
  if (flags.geometry.gpu_memory) request.hardware.gpu_memory_gib = *flags.geometry.gpu_memory / 0x1p30;
  if (!flags.geometry.model) return {};
  const result<std::int64_t> budget = estimate_kv_budget(flags.geometry);
  if (!budget) return budget.error();
  request.estimated_kv_budget = *budget;
  return {};
}

}  // namespace

result<run_request> make_run_request(run_flags flags, const given_flags& given) {
  if (!given.contains("--format")) flags.request.format = chosen_format({}, {});
  if (const auto known = check_report_format(flags.request.format); !known) return known.error();
  for (const auto step : {choose_server, find_api_key, choose_loads, apply_quick, add_mixed_test, override_preset,
                          drop_recorded_answers, protect_inputs, check_output_name, find_capacity, read_trace_input}) {
    if (const result<void> done = step(flags, given); !done) return done.error();
  }
  flags.request.format = detail::lower_case(flags.request.format);
  return std::move(flags.request);
}

}  // namespace speedmatrix::frontend
