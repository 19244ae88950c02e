#include "frontend/cli/run_flags.hpp"

#include <chrono>
#include <cstdint>
#include <string_view>
#include <utility>

#include "frontend/cli/flag_values.hpp"
#include "speedmatrix/input/quantities.hpp"

namespace speedmatrix::frontend {
namespace {

using listing = flag_group::listing;

result<nanoseconds> parse_wait(std::string_view text) {
  return text.empty() ? nanoseconds(std::chrono::minutes(30)) : parse_duration(text);
}

result<int> parse_output_limit(std::string_view text) {
  const result<std::int64_t> tokens = parse_token_count(text);
  if (!tokens) return tokens.error();
  if (*tokens < 1 || *tokens > 1 << 30) return usage_error("a reply has from 1 to 1024M tokens");
  return static_cast<int>(*tokens);
}

result<std::string> parse_server_command(std::string_view text) { return without_credentials(text); }

result<std::string> parse_gpu_ids(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789,") != std::string_view::npos) {
    return usage_error("give nvidia-smi's indices, such as 0,1");
  }
  return std::string(text);
}

flag_setter adds_header(std::vector<http_header>& headers) {
  return [&headers](std::string_view text) { return into(headers.emplace_back(), parse_header)(text); };
}

flag_group server_group(run_flags& flags) {
  run_request& request = flags.request;
  return {"Server",
          {{"--url", "URL", "An OpenAI-compatible server", into(request.server.url)},
           {"--model", "NAME", "Default: the first that the server lists", into(request.settings.model)},
           {"--api-key", "KEY", "Default: $OPENAI_API_KEY", into(request.server.api_key, parse_any_text)},
           {"--wait", "[S]", "Wait for a server that is still loading (30m)",
            into(request.settings.limits.server_start, parse_wait)},
           {"--simulate", "", "No server: a simulated engine, on virtual time", sets(flags.simulate, true)},
           {"--profile", "NAME", "The simulated engine: lfm or ministral", into(request.profile)}}};
}

flag_group matrix_group(run_flags& flags) {
  plan& settings = flags.request.settings;
  return {
      "Matrix",
      {{"--contexts", "LIST", "Rows: prompt lengths (8k,16k … max)", into(settings.contexts, parse_contexts)},
       {"--concurrency", "LIST", "Columns: requests at once (1,2,4 … 128)", into(settings.concurrency, parse_counts)},
       {"--duration", "S", "The window of each cell (30)", into(settings.duration, parse_duration)},
       {"--warmup", "S", "Load before the window opens (3)", into(settings.warmup, parse_duration)},
       {"--max-tokens", "N", "Output tokens a request (4096)", into(settings.max_tokens, parse_output_limit)},
       {"--precision", "PERCENT", "End a cell once its rate is known this well",
        into(settings.precision, parse_percent)},
       {"--prefill-contexts", "LIST", "Prefill sizes beside the rows (max)",
        into(settings.prefill_contexts, parse_contexts)},
       {"--skip-prefill", "", "Measure decode only", sets(settings.skip_prefill, true)}}};
}

flag_group workload_group(run_flags& flags) {
  plan& settings = flags.request.settings;
  return {"Workload",
          {{"--prefix", "shared|distinct", "One prompt for a row's streams, or one each",
            one_of(settings.prefix, {{"shared", prefix_mode::shared}, {"distinct", prefix_mode::distinct}})},
           {"--prompts", "FILE", "Your own text, or JSON Lines of chat messages", into(flags.prompts_file)},
           {"--request-count", "N", "Burst: exactly N requests a cell", into(flags.request_count, parse_whole_number)},
           {"--rate", "LIST", "Open loop: columns of requests a second", into(flags.open_loop.rates, parse_rates)},
           {"--slo", "TARGET", "A service target, such as ttft=2s,tps=20", into(settings.slo, parse_service_target)},
           {"--search", "", "Bisect for the most users that meet --slo", sets(settings.search, true)}}};
}

flag_group output_group(run_request& request) {
  return {"Output",
          {{"--output", "FILE", "The result file (speedmatrix-DATE-TIME.json)", into(request.output.path)},
           {"--resume", "", "Keep its finished rows and measure the rest", sets(request.output.resume, true)},
           {"--overwrite", "", "Replace it", sets(request.output.overwrite, true)},
           {"--format", "NAME", "The report: text, markdown, csv, html, json …", into(request.format)},
           {"--dry-run", "", "Show the plan and its time; send no load", sets(request.dry_run, true)}}};
}

flag_group connection_group(run_flags& flags) {
  server_options& server = flags.request.server;
  sweep_limits& limits = flags.request.settings.limits;
  return {"Connection",
          {{"--host", "HOST", "In place of --url (localhost)", into(flags.host)},
           {"--port", "N", "In place of --url (5000)", into(flags.port, parse_positive_number)},
           {"--api-key-file", "FILE", "Read the key from a file; - is standard input", into(flags.api_key_file)},
           {"--header", "'NAME: VALUE'", "Send with each request; may be repeated", adds_header(server.headers)},
           {"--ca-file", "FILE", "Trust these certificates for https", into(server.ca_file)},
           {"--insecure", "", "Don't verify the server's certificate", sets(server.insecure, true)},
           {"--connect-timeout", "S", "The limit for opening a connection (10)",
            into(server.connect_timeout, parse_duration)},
           {"--stall-timeout", "S", "Silence that fails a stream (60)", into(limits.stall, parse_duration)},
           {"--first-token-timeout", "S", "Default: 120, or more for long prompts",
            into(limits.first_token, parse_duration)},
           {"--prefill-timeout", "S", "The limit of a prefill point (30m)", into(limits.prefill, parse_duration)}},
          listing::full};
}

flag_group request_group(run_flags& flags) {
  plan& settings = flags.request.settings;
  return {"Requests",
          {{"--temperature", "T", "Default: the server's", into(settings.temperature, parse_temperature)},
           {"--extra-body", "JSON", "Merge into each request; null removes a field", into(settings.extra_body)},
           {"--respect-eos", "", "Let the model end its replies", sets(settings.ignore_eos, false)},
           {"--no-loop-detection", "", "Keep cells whose text repeats", sets(settings.detect_loops, false)},
           {"--seed", "N", "For prompts and arrivals (1)", into(settings.seed, parse_seed)},
           {"--prefill-samples", "N", "The median of N fresh prompts (1)", into(settings.prefill_samples, parse_count)},
           {"--prefill-only", "", "Measure no decode cell", sets(flags.prefill_only, true)}},
          listing::full};
}

flag_group load_group(run_flags& flags) {
  return {"Burst and open loop",
          {{"--warmup-request-count", "N", "Unmeasured requests before --request-count (0)",
            into(flags.warmup_request_count, parse_whole_number)},
           {"--run-burst", "", "A burst matrix after the sustained one", sets(flags.run_burst, true)},
           {"--burst-request-count", "N", "Its requests a cell (concurrency × 5)",
            into(flags.burst_request_count, parse_whole_number)},
           {"--burst-requests-per-concurrency", "N", "The 5 above", into(flags.burst_requests_per_stream, parse_count)},
           {"--burst-warmup-request-count", "N", "Its unmeasured requests (concurrency)",
            into(flags.burst_warmup_request_count, parse_whole_number)},
           {"--arrival", "poisson|constant", "How --rate spaces its requests (poisson)",
            one_of(flags.open_loop.arrival,
                   {{"poisson", arrival_process::poisson}, {"constant", arrival_process::constant}})},
           {"--max-in-flight", "N", "Later arrivals wait on our side (1024)",
            into(flags.open_loop.max_in_flight, parse_count)}},
          listing::full};
}

flag_group capacity_group(run_flags& flags) {
  engine_info& engine = flags.request.engine;
  std::vector<flag> table{
      {"--kv-budget", "N", "Tokens that the KV cache holds", into(engine.kv_budget, parse_token_count)},
      {"--model-length", "N", "Tokens in the longest request", into(engine.model_length, parse_token_count)},
      {"--running-limit", "N", "Requests that the server runs at once", into(engine.running_limit, parse_count)}};
  for (flag& entry : geometry_flags(flags.geometry)) table.push_back(std::move(entry));
  return {"Capacity, where the server does not tell it", std::move(table), listing::full};
}

flag_group facts_group(run_request& request) {
  hardware_info& hardware = request.hardware;
  engine_info& engine = request.engine;
  return {"Facts for the report, where they can't be discovered",
          {{"--gpu", "NAME", "The server's GPU; --gpu-memory gives its size", into(hardware.gpu)},
           {"--gpu-count", "N", "How many it uses", into(hardware.gpu_count, parse_count)},
           {"--cpu", "NAME", "Its processor", into(hardware.cpu)},
           {"--os", "NAME", "Its operating system", into(hardware.os)},
           {"--hardware-type", "TEXT", "Such as 'Discrete GPU' or CPU", into(hardware.type)},
           {"--engine", "NAME", "Such as sglang or vllm", into(engine.name)},
           {"--engine-version", "TEXT", "Its version", into(engine.version)},
           {"--engine-repository", "URL", "Its source", into(engine.repository)},
           {"--engine-commit", "HASH", "Its commit", into(engine.commit)},
           {"--engine-build", "TEXT", "Such as cuda-13.2", into(engine.build)},
           {"--backend", "NAME", "Such as cuda or rocm", into(engine.backend)},
           {"--server-command", "TEXT", "Its launch command; keys are masked",
            into(engine.launch_command, parse_server_command)},
           {"--model-path", "NAME", "Where the weights come from", into(engine.model)},
           {"--revision", "TEXT", "Their revision", into(engine.revision)},
           {"--quantization", "NAME", "Such as BF16 or Q4_K_M", into(engine.quantization)},
           {"--prompt-cache", "on|off", "Whether the server caches prompts",
            one_of<std::optional<bool>>(engine.prompt_cache, {{"on", true}, {"off", false}})},
           {"--speculation", "NAME", "The speculative algorithm, or off", into(engine.speculation)}},
          listing::full};
}

flag_group host_group(run_request& request) {
  detection_options& detection = request.detection;
  return {"This host",
          {{"--server-location", "local|remote", "Whether the server runs here (by its address)",
            one_of<std::optional<bool>>(detection.server_is_local, {{"local", true}, {"remote", false}})},
           {"--gpu-ids", "LIST", "The server's GPUs (those that hold a model)", into(detection.gpu_ids, parse_gpu_ids)},
           {"--no-hw-monitor", "", "Don't sample power with nvidia-smi", sets(detection.monitor_gpus, false)},
           {"--display-mode", "MODE", "Progress: auto, live or plain",
            one_of(request.display, {{"auto", display_mode::automatic},
                                     {"live", display_mode::live},
                                     {"screen", display_mode::live},
                                     {"plain", display_mode::plain}})}},
          listing::full};
}

}  // namespace

std::vector<flag> geometry_flags(capacity_arguments& geometry) {
  return {{"--config", "FILE", "The model's Hugging Face config.json", into(geometry.config)},
          {"--gpu-memory", "SIZE", "Of one GPU, such as 96GiB", into(geometry.gpu_memory)},
          {"--weights", "SIZE", "Of the weight files, such as 25.9GiB", into(geometry.weights)},
          {"--memory-fraction", "F", "The share for weights and KV cache (0.9)", into(geometry.memory_fraction)},
          {"--tensor-parallel", "N", "GPUs that share the model (1)", into(geometry.tensor_parallel)},
          {"--tp", "N", "The same", into(geometry.tensor_parallel)},
          {"--kv-type", "TYPE", "Such as bf16, fp8 or q8_0 (the model's)", into(geometry.kv_type)},
          {"--draft-config", "FILE", "The config.json of a draft model", into(geometry.draft_config)},
          {"--draft-weights", "SIZE", "Its weights, if --weights leaves them out", into(geometry.draft_weights)}};
}

std::vector<flag_group> run_flag_groups(run_flags& flags) {
  run_request& request = flags.request;
  return {server_group(flags),
          matrix_group(flags),
          workload_group(flags),
          output_group(request),
          connection_group(flags),
          request_group(flags),
          load_group(flags),
          capacity_group(flags),
          facts_group(request),
          host_group(request),
          llm_inference_bench_flags(flags)};
}

}  // namespace speedmatrix::frontend
