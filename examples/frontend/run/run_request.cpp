#include "frontend/run/run_request.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "frontend/cli/run_flags.hpp"
#include "frontend/commands/report_files.hpp"
#include "frontend/commands/report_text.hpp"
#include "frontend/host/files.hpp"
#include "speedmatrix/core/detail/decode_text.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/input/prompt_file.hpp"
#include "speedmatrix/input/quantities.hpp"

namespace speedmatrix::frontend {
namespace {

struct flag_rule {
  std::string_view flag{};
  std::string_view other{};
  std::string_view why{};
};

constexpr std::string_view one_server = "choose one server";
constexpr std::string_view one_load = "choose one kind of load";
constexpr std::string_view sustained_only = "it works on sustained load only";
constexpr std::string_view no_decode = "it measures no decode cell";

constexpr auto exclusions = std::to_array<flag_rule>({
    {"--url", "--host", one_server},
    {"--url", "--port", "put the port in the URL"},
    {"--simulate", "--url", one_server},
    {"--simulate", "--host", one_server},
    {"--simulate", "--port", one_server},
    {"--profile", "--url", "it names a simulated engine"},
    {"--profile", "--host", "it names a simulated engine"},
    {"--profile", "--port", "it names a simulated engine"},
    {"--api-key", "--api-key-file", "choose one key"},
    {"--ca-file", "--insecure", "either verify the certificate or don't"},
    {"--resume", "--overwrite", "either keep the earlier result or replace it"},
    {"--resume", "--no-resume", "choose one"},
    {"--loop-detection", "--no-loop-detection", "choose one"},
    {"--rate", "--concurrency", "the rates are the columns, and --max-in-flight bounds the requests"},
    {"--rate", "--request-count", one_load},
    {"--rate", "--run-burst", one_load},
    {"--request-count", "--run-burst", "--burst-request-count sizes the burst that follows the sustained matrix"},
    {"--search", "--rate", sustained_only},
    {"--search", "--request-count", sustained_only},
    {"--precision", "--rate", sustained_only},
    {"--precision", "--request-count", sustained_only},
    {"--prefill-only", "--skip-prefill", "nothing would be measured"},
    {"--prefill-only", "--rate", no_decode},
    {"--prefill-only", "--request-count", no_decode},
    {"--prefill-only", "--run-burst", no_decode},
    {"--prefill-only", "--slo", no_decode},
    {"--prefill-only", "--precision", no_decode},
});

constexpr auto needs = std::to_array<flag_rule>({
    {"--resume", "--output", "the result file to continue"},
    {"--search", "--slo", "the target to meet, such as ttft=2s,tps=20"},
    {"--arrival", "--rate", "the requests a second"},
    {"--max-in-flight", "--rate", "the requests a second"},
    {"--warmup-request-count", "--request-count", "the requests to measure"},
    {"--burst-request-count", "--run-burst", "or use --request-count for a burst alone"},
    {"--burst-warmup-request-count", "--run-burst", "or use --warmup-request-count for a burst alone"},
    {"--burst-requests-per-concurrency", "--run-burst", "which adds the burst"},
    {"--weights", "--config", "to estimate the KV budget"},
    {"--memory-fraction", "--config", "to estimate the KV budget"},
    {"--tensor-parallel", "--config", "to estimate the KV budget"},
    {"--tp", "--config", "to estimate the KV budget"},
    {"--kv-type", "--config", "to estimate the KV budget"},
    {"--draft-config", "--config", "to estimate the KV budget"},
    {"--draft-weights", "--config", "to estimate the KV budget"},
});

/// Scripts for llm-inference-bench often spell out its defaults, which ask for nothing.
flag_names without_idle_values(const run_flags& flags, flag_names given) {
  if (flags.request_count == 0) given.erase("--request-count");
  if (flags.warmup_request_count == 0) given.erase("--warmup-request-count");
  if (flags.burst_request_count == 0) given.erase("--burst-request-count");
  if (flags.burst_warmup_request_count == 0) given.erase("--burst-warmup-request-count");
  if (flags.burst_requests_per_stream == burst_plan{}.requests_per_stream)
    given.erase("--burst-requests-per-concurrency");
  return given;
}

result<void> check_rules(const flag_names& given) {
  for (const auto& [flag, other, why] : exclusions) {
    if (!given.contains(flag) || !given.contains(other)) continue;
    return usage_error(std::string(flag) + " can't go with " + std::string(other) + ": " + std::string(why));
  }
  for (const auto& [flag, other, why] : needs) {
    if (!given.contains(flag) || given.contains(other)) continue;
    return usage_error(std::string(flag) + " needs " + std::string(other) + ", " + std::string(why));
  }
  return {};
}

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

result<void> choose_server(run_flags& flags, const flag_names& /*given*/) {
  std::string& url = flags.request.server.url;
  if (!flags.host.empty() || flags.port) url = url_from(flags.host, flags.port);
  if (!url.empty() || flags.simulate) return {};
  return usage_error("name the server to measure, as in --url http://localhost:8000, or try --simulate");
}

result<void> find_api_key(run_flags& flags, const flag_names& given) {
  std::string& key = flags.request.server.api_key;
  if (!flags.api_key_file.empty()) {
    // The errors leave out the file's name, in case it is the key itself.
    const result<std::string> bytes = read_file(flags.api_key_file);
    if (!bytes)
      return usage_error("--api-key-file: can't read it" +
                         bytes.error().message.substr(bytes.error().message.rfind(": ")));
    key = detail::decode_text(*bytes).value_or("");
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
    return usage_error("--extra-body holds the API key, and the result file would keep it; use --header");
  }
  return {};
}

result<void> choose_loads(run_flags& flags, const flag_names& given) {
  plan& settings = flags.request.settings;
  const auto unless_zero = [](int count) { return count > 0 ? std::optional(count) : std::nullopt; };
  if (flags.request_count > 0) {
    settings.burst = {.requests = flags.request_count, .warmup_requests = flags.warmup_request_count};
    if (given.contains("--duration")) flags.request.notices.emplace_back("--duration has no effect on a burst");
  } else if (flags.run_burst) {
    settings.burst = {.requests = unless_zero(flags.burst_request_count),
                      .requests_per_stream = flags.burst_requests_per_stream,
                      .warmup_requests = unless_zero(flags.burst_warmup_request_count)};
  } else if (!flags.open_loop.rates.empty()) {
    settings.open_loop = flags.open_loop;
  }
  settings.sustained = !flags.prefill_only && flags.request_count == 0 && !settings.open_loop;
  if (flags.prefill_only && given.contains("--prefill-contexts") && !given.contains("--contexts")) {
    settings.contexts = *settings.prefill_contexts;
  }
  return {};
}

/// A name that `report` would read as a format must not get JSON.
result<void> check_output_name(run_flags& flags, const flag_names& /*given*/) {
  const std::string format = chosen_format("", flags.request.output.path);
  if (format == "text" || format == "json") return {};
  const std::string start = "--output names the result file, which is JSON; ";
  if (!check_report_format(format)) return usage_error(start + "end its name in .json");
  return usage_error(start + "for the report, add --format " + format +
                     " and redirect it with >, or draw it later with `speedmatrix report`");
}

result<void> read_prompts(run_flags& flags, const flag_names& /*given*/) {
  const std::string& path = flags.prompts_file;
  if (path.empty()) return {};
  const result<std::string> bytes = read_file(path);
  if (!bytes) return bytes.error();
  result<prompt_set> prompts = parse_prompt_file(*bytes, path.substr(path.rfind('/') + 1));
  if (!prompts) return usage_error("--prompts: " + prompts.error().message);
  flags.request.settings.prompts = std::move(*prompts);
  return {};
}

result<void> size_memory(run_flags& flags, const flag_names& /*given*/) {
  run_request& request = flags.request;
  if (request.engine.kv_budget == 0) request.engine.kv_budget.reset();  // llm-inference-bench's "automatic".
  if (request.engine.model_length == 0) return usage_error("--model-length: it must be above 0");
  if (!flags.geometry.gpu_memory.empty()) {
    const result<double> bytes = parse_bytes(flags.geometry.gpu_memory);
    if (!bytes) return usage_error("--gpu-memory: " + bytes.error().message);
    request.hardware.gpu_memory_gib = *bytes / 0x1p30;
  }
  if (flags.geometry.config.empty()) return {};
  const result<std::int64_t> budget = estimate_kv_budget(flags.geometry);
  if (!budget) return budget.error();
  request.estimated_kv_budget = *budget;
  return {};
}

}  // namespace

result<run_request> make_run_request(run_flags flags, const flag_names& given) {
  if (const auto agreed = check_rules(without_idle_values(flags, given)); !agreed) return agreed.error();
  if (const auto known = check_report_format(flags.request.format); !known) return known.error();
  for (const auto step : {choose_server, find_api_key, choose_loads, check_output_name, read_prompts, size_memory}) {
    if (const result<void> done = step(flags, given); !done) return done.error();
  }
  flags.request.format = detail::lower_case(flags.request.format);
  return std::move(flags.request);
}

}  // namespace speedmatrix::frontend
