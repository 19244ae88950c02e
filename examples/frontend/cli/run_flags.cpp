#include "frontend/cli/run_flags.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "frontend/cli/credentials.hpp"
#include "frontend/cli/flag_values.hpp"
#include "frontend/cli/plan_flags.hpp"
#include "speedmatrix/input/quantities.hpp"
#include "speedmatrix/report/formats.hpp"

namespace speedmatrix::frontend {
namespace {

using listing = flag_group::listing;
using detail::flag_rules;
namespace help_section = detail::help_section;

result<std::string> parse_any_text(std::string_view text) { return std::string(text); }

result<std::string> parse_masked(std::string_view text) { return without_credentials(text); }

result<std::string> parse_gpu_ids(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789,") != std::string_view::npos) {
    return usage_error("give nvidia-smi's indices, such as 0,1");
  }
  return std::string(text);
}

/// The error never repeats the text, which may be a credential.
flag_setter adds_header(std::vector<http_header>& headers) {
  return [&headers](std::string_view text) -> result<void> {
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return usage_error("write it as 'Name: value'");
    headers.push_back(
        {std::string(detail::trimmed(text.substr(0, colon))), std::string(detail::trimmed(text.substr(colon + 1)))});
    return {};
  };
}

/// The first URL takes the place of --url. No error repeats one, as it may hold a password.
flag_setter adds_replicas(run_request& request) {
  return [&request](std::string_view list) -> result<void> {
    for (std::size_t start = 0, entry = 1; start <= list.size(); ++entry) {
      const std::size_t end = std::min(list.find(',', start), list.size());
      const std::string_view url = detail::trimmed(list.substr(start, end - start));
      if (url.empty()) return usage_error("entry " + std::to_string(entry) + " is empty; write it as URL,URL");
      (request.server.url.empty() ? request.server.url : request.replica_urls.emplace_back()) = url;
      start = end + 1;
    }
    return {};
  };
}

flag_group server_group(run_flags& flags) {
  run_request& request = flags.request;
  return {help_section::server,
          {{"--url", "URL", "The address of an OpenAI-compatible server", into(request.server.url),
            flag_rules{.excludes = "--host --port", .why = "put the host and the port in the URL"}},
           {"--api-key", "KEY", "Its API key (default: $OPENAI_API_KEY)", into(request.server.api_key, parse_any_text),
            flag_rules{.excludes = "--api-key-file", .why = "choose one key"}},
           {"--simulate", "", "Try it on a simulated server, in seconds", sets(flags.simulate, true),
            flag_rules{.excludes = "--url --host --port", .why = "choose one server"}},
           offering({"lfm", "ministral"},
                    {"--profile", "NAME", "The simulated server: lfm or ministral", into(request.profile),
                     flag_rules{.excludes = "--url --host --port", .why = "it chooses a simulated server"}})},
          listing::brief,
          "--url --api-key --model --simulate"};
}

flag_group output_group(run_request& request) {
  return {"Plan and save the run",
          {{"--plan", "FILE", "Read flags from a TOML file; typed flags win",
            [](std::string_view) { return result<void>(); }},  // The parser reads it.
           {"--output", "FILE", "Result file (default: speedmatrix-DATE-TIME.json)", into(request.output.path)},
           {"--resume", "", "Continue the run that --output holds", sets(request.output.resume, true),
            flag_rules{.needs = "--output", .excludes = "--overwrite", .why = "either keep the result or replace it"}},
           {"--overwrite", "", "Replace --output if it exists", sets(request.output.overwrite, true)},
           {"--requests-output", "FILE", "Also write one line of JSON for each request",
            into(request.output.requests_path)},
           offering(report_format_names(),
                    {"--format", "NAME", "Report as summary, text, markdown, csv, html …", into(request.format)}),
           {"--dry-run", "", "Show the plan and how long it takes; send no load", sets(request.dry_run, true)}},
          listing::brief,
          "--plan --dry-run --output --resume --format"};
}

flag_group connection_group(run_flags& flags) {
  server_options& server = flags.request.server;
  return {help_section::connection,
          {{"--replicas", "URL,URL", "Instead of --url: spread the load over several servers of one model",
            adds_replicas(flags.request),
            flag_rules{.excludes = "--url --host --port --simulate --profile",
                       .why = "it names all the servers",
                       .repeatable = true}},
           {"--host", "HOST", "Instead of --url (default: localhost)", into(flags.host)},
           {"--port", "N", "Instead of --url (default: 5000)",
            number_into(flags.port, 1, 65'535, "a port from 1 to 65535")},
           {"--api-key-file", "FILE", "Read the key from a file; - is standard input", into(flags.api_key_file)},
           {"--header", "'NAME: VALUE'", "Add a header to each request; may be repeated", adds_header(server.headers),
            flag_rules{.repeatable = true}},
           {"--ca-file", "FILE", "Trust these certificates for https", into(server.ca_file),
            flag_rules{.excludes = "--insecure", .why = "either verify the certificate or don't"}},
           {"--insecure", "", "Don't verify the server's certificate", sets(server.insecure, true)},
           {"--connect-timeout", "S", "Time allowed to connect (default: 10)",
            into(server.connect_timeout, parse_duration)}},
          listing::full};
}

flag_group requests_group(run_flags& flags) {
  return {help_section::requests,
          {{"--drop-answers",
            "",
            "Don't send the assistant message that ends a conversation in --prompts",
            sets(flags.drops_answers, true),
            {.needs = "--prompts"}}},
          listing::full,
          "--prompts"};
}

flag_group script_group(run_request& request) {
  return {
      "Use it in scripts and CI",
      {{"--strict", "", "Exit 1 on any warning, or if nothing was measured", sets(request.strict, true)},
       {"--require-slo", "", "Exit 1 unless --slo is met", sets(request.require_slo, true),
        flag_rules{.needs = "--slo"}},
       {"--label", "TEXT", "Name the run; compare treats results with the same label as repeats", into(request.label)}},
      listing::full};
}

flag_group trace_group(run_flags& flags) {
  constexpr flag_rules only_load{
      .excludes =
          "--contexts --concurrency --rate --request-count --run-burst --prefill-only --precision --warmup "
          "--prefix --prompt-lengths --output-lengths --shared-prefix --prefix-groups --turns --turn-tokens "
          "--think-time --interference",
      .why = "a trace sets its own times, lengths and prefixes"};
  return {help_section::traffic,
          {{"--trace", "PATH", "Replay recorded traffic from a file or a folder", into(flags.trace_path), only_load}},
          listing::full};
}

/// llm-inference-bench's way to ask for a burst as well as the sustained load.
flag_group added_burst_group(run_flags& flags) {
  constexpr flag_rules part_of_it{.needs = "--run-burst", .null_value = "0"};
  return {help_section::loads,
          {{"--run-burst", "", "Run a burst matrix after the sustained one", sets(flags.run_burst, true),
            flag_rules{.excludes = "--request-count",
                       .why = "--burst-request-count sizes the burst that follows the sustained matrix"}},
           {"--burst-request-count", "N", "Requests per cell of --run-burst (default: 5 × concurrency)",
            into(flags.burst_request_count, parse_count), part_of_it},
           {"--burst-warmup-request-count", "N", "Warm-up requests per cell of --run-burst (default: the concurrency)",
            into(flags.burst_warmup_request_count, parse_count), part_of_it}},
          listing::full,
          "--request-count --warmup-request-count"};
}

flag_group capacity_group(run_flags& flags) {
  engine_info& engine = flags.request.engine;
  std::vector<flag> table{
      {"--kv-budget", "N", "Size of the KV cache in tokens; cells that need more are skipped",
       into(engine.kv_budget, parse_token_count)},
      {"--model-length", "N", "The model's context length in tokens", into(engine.model_length, parse_token_count)},
      {"--running-limit", "N", "Most requests that the server runs at once", into(engine.running_limit, parse_count)}};
  for (flag& entry : geometry_flags(flags.geometry)) table.push_back(std::move(entry));
  return {"Give the server's limits, if it does not report them", std::move(table), listing::full};
}

flag_group facts_group(run_request& request) {
  hardware_info& hardware = request.hardware;
  engine_info& engine = request.engine;
  return {"Describe the server in the report, if it is not detected",
          {{"--gpu", "NAME", "The server's GPU; --gpu-memory gives its size", into(hardware.gpu)},
           {"--gpu-count", "N", "Number of GPUs that the server uses", into(hardware.gpu_count, parse_count)},
           {"--cpu", "NAME", "The server's CPU", into(hardware.cpu)},
           {"--os", "NAME", "The server's operating system", into(hardware.os)},
           {"--hardware-type", "TEXT", "Such as 'Discrete GPU' or CPU", into(hardware.type)},
           {"--engine", "NAME", "The inference engine, such as sglang or vllm", into(engine.name)},
           {"--engine-version", "TEXT", "The engine's version", into(engine.version)},
           {"--engine-repository", "URL", "The engine's source repository", into(engine.repository, parse_masked)},
           {"--engine-commit", "HASH", "The engine's commit", into(engine.commit)},
           {"--engine-build", "TEXT", "The engine's build, such as cuda-13.2", into(engine.build, parse_masked)},
           {"--backend", "NAME", "Such as cuda or rocm", into(engine.backend)},
           {"--server-command", "TEXT", "The command that started the server; secrets in it are masked",
            into(engine.launch_command, parse_masked)},
           {"--model-path", "NAME", "Where the weights come from", into(engine.model, parse_masked)},
           {"--revision", "TEXT", "The model's revision", into(engine.revision)},
           {"--quantization", "NAME", "Such as BF16 or Q4_K_M", into(engine.quantization)},
           {"--prompt-cache", "on|off", "Whether the server has prefix caching on",
            one_of<std::optional<bool>>(engine.prompt_cache, {{"on", true}, {"off", false}})},
           {"--speculation", "NAME", "The speculative decoding algorithm, or off", into(engine.speculation)}},
          listing::full};
}

flag_group host_group(run_request& request) {
  detection_options& detection = request.detection;
  return {
      "Set up the client",
      {{"--workers", "N", "Client threads; add more if the client can't keep up (default: 1)",
        number_into(request.workers, 1, 256, "a number of threads from 1 to 256")},
       {"--server-location", "local|remote", "Whether the server runs on this machine (default: judged by its address)",
        one_of<std::optional<bool>>(detection.server_is_local, {{"local", true}, {"remote", false}})},
       {"--gpu-ids", "LIST", "The server's GPUs, by nvidia-smi index (default: those with 1 GiB or more in use)",
        into(detection.gpu_ids, parse_gpu_ids)},
       {"--no-hw-monitor", "", "Don't sample power with nvidia-smi", sets(detection.monitor_gpus, false)},
       offering({"auto", "live", "plain"}, {"--display-mode", "MODE", "How progress is shown: auto, live or plain",
                                            one_of(request.display, {{"auto", display_mode::automatic},
                                                                     {"live", display_mode::live},
                                                                     {"screen", display_mode::live},
                                                                     {"plain", display_mode::plain}})})},
      listing::full};
}

}  // namespace

std::vector<flag_group> run_flag_groups(run_flags& flags) {
  run_request& request = flags.request;
  std::vector<flag_group> groups{server_group(flags),
                                 {help_section::matrix,
                                  {{"--quick", "", "A small matrix that takes a few minutes", sets(flags.quick, true)}},
                                  listing::brief,
                                  "--quick --contexts --concurrency --rate --duration --max-tokens --workload"},
                                 {.title = help_section::target},
                                 output_group(request),
                                 requests_group(flags),
                                 trace_group(flags),
                                 added_burst_group(flags),
                                 {.title = help_section::accuracy, .listed = listing::full},
                                 script_group(request),
                                 connection_group(flags)};
  add_plan_flags(request.settings, groups);
  groups.insert(groups.end(),
                {capacity_group(flags), facts_group(request), host_group(request), llm_inference_bench_flags(flags)});
  return groups;
}

}  // namespace speedmatrix::frontend
