#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "speedmatrix/measure/detail/checks.hpp"
#include "speedmatrix/sweep/detail/client_watch.hpp"
#include "speedmatrix/sweep/detail/conversation_checks.hpp"
#include "speedmatrix/sweep/detail/load_run.hpp"
#include "speedmatrix/sweep/detail/prefill.hpp"
#include "speedmatrix/sweep/detail/progress.hpp"
#include "speedmatrix/sweep/detail/prompt_store.hpp"
#include "speedmatrix/sweep/detail/server_watch.hpp"

namespace speedmatrix::detail {

/// Measures one cell, from warming its prompts to closing its requests.
class cell_measurement {
 public:
  cell_measurement(endpoint& server, run_record& record, prompt_source& source, const prepared_row& row,
                   std::unique_ptr<workload> load)
      : server_(server),
        record_(record),
        settings_(record.settings()),
        conversations_(source.conversations()),
        row_(row),
        shape_(load->shape()),
        prompts_(source, row.prompt, prompt_variety(), server.requests.chat),
        run_(server, std::move(load), options(), encoder(), settings_.detect_loops) {}

  /// Gives `planned` its status and figures.
  task<decode_cell> run(decode_cell planned, const server_gauges& gauges, progress_reporter& progress) {
    planned.pending = false;
    planned.reason.clear();
    progress.enter(sweep_phase::preparing);
    // A user's workload may give any large number of streams to mean no limit.
    const int streams = std::clamp(planned.concurrency, 1, shape_.streams);
    const std::optional<reply_fault> cold_fault = co_await warm_prompts(streams);
    if (cold_fault) {
      planned.status = cold_fault->status;
      planned.reason = cold_fault->reason;
      co_return planned;
    }
    co_await server_.wait_if_asked();
    co_await open_connections((shape_.open ? 1 : streams) + static_cast<int>(gauges.routes().size()));

    client_watch client(server_.api.link());
    server_watch server(server_, gauges.routes(), run_.state(), settings_.duration);
    co_await follow(client, server, progress);
    cell_evidence evidence{.log = log(), .client = client.usage()};
    progress.enter(sweep_phase::draining);
    co_await server.finish();
    co_await run_.hang_up();

    evidence.server = server.view();
    evidence.read_only_blocks = run_.replies().blocks().saw_only_blocks();
    if (row_.cold_ttft > nanoseconds{}) evidence.cold_prefill = {row_.prompt.context, row_.cold_ttft};
    if (row_.wrong_length) evidence.known_doubts.push_back(*row_.wrong_length);
    if (run_.replies().fault()) planned.loop_excerpt = run_.replies().fault()->loop_excerpt;
    if (!conversations_.empty()) co_return judge_with_conversations(evidence, std::move(planned));
    decode_cell cell = judge_cell(evidence, std::move(planned));
    warn_of_cut_prompts(cell);
    co_return cell;
  }

  const load_log& log() const { return run_.state().log(); }
  prompt_history history() const { return prompts_.history(); }

 private:
  static constexpr nanoseconds tick = std::chrono::milliseconds(50);

  prompt_store::variety prompt_variety() const {
    if (settings_.prefix == prefix_mode::shared) return prompt_store::variety::shared;
    return shape_.open ? prompt_store::variety::by_request : prompt_store::variety::by_stream;
  }

  prompt_encoder encoder() {
    return [this](const request_spec& spec, std::size_t request, int stream) {
      return prompts_.encode(spec, request, stream);
    };
  }

  load_options options() const {
    return {.stall_timeout = settings_.limits.stall,
            .first_token_timeout = first_token_limit(settings_.limits, shape_.streams, row_.cold_ttft),
            .max_tokens = settings_.max_tokens,
            .replies_fill_limit = settings_.ignore_eos,
            .model_length = server_.facts.info.model_length,
            .counting = server_.counting,
            .slo = settings_.slo,
            .max_errors = settings_.max_errors,
            .plan_prompt_tokens = conversations_.empty() ? row_.prompt.context : 0,
            .skips_long_prompts = !conversations_.empty()};
  }

  /// A server may cut a prompt only to make room for a long reply, which the prefill point does not ask for.
  void warn_of_cut_prompts(decode_cell& cell) const {
    const std::int64_t whole = row_.point.prompt_tokens.value_or(0);
    if (prompts_.has_own_prompts() || row_.wrong_length ||
        cell.prompt_tokens.value_or(whole) >= whole - whole / 50 - 16)
      return;
    cell.warnings.push_back({"prompt_length", "The server counted " + counted(*cell.prompt_tokens, "token") +
                                                  " of a prompt of " + grouped(whole) +
                                                  ", so it cuts prompts under load. Lower --max-tokens."});
  }

  decode_cell judge_with_conversations(cell_evidence& evidence, decode_cell planned) {
    record_.data.run.conversations_sent = static_cast<std::int64_t>(conversations_.turns_taken());
    const conversation_checks sent(conversations_, prompts_.sent_conversations(), log());
    const std::optional<early_end> verdict = server_.api.interrupted() ? std::nullopt : sent.verdict();
    if (verdict) {
      add_outcome_counts(log(), planned);
      planned.status = verdict->status;
      planned.reason = verdict->reason;
      return planned;
    }
    if (const std::string skipped = sent.skip_text(); !skipped.empty()) record_.note(skipped);
    for (warning& doubt : sent.doubts(planned.context, server_.caches_prompts != false))
      evidence.known_doubts.push_back(std::move(doubt));
    decode_cell cell = judge_cell(evidence, std::move(planned));
    if (cell.status == cell_status::failed) cell.reason += sent.failure_text();
    return cell;
  }

  task<std::optional<reply_fault>> warm_prompts(int streams) {
    if (!shape_.warm_plan_prompts || !prompts_.prompts_recur() || server_.caches_prompts == false)
      co_return std::nullopt;
    const bool shared = settings_.prefix == prefix_mode::shared;
    const std::optional<int> slots = server_.slots();
    const int replicas = std::min(server_.facts.replicas, 256);  // Requests that come together are spread over them.
    const int requests = slots ? std::min(shape_.streams, *slots) : shared ? replicas : streams;
    prober probes(server_, settings_.limits);
    const prompt_encoder encode = [this](const request_spec&, std::size_t request, int stream) {
      return prompts_.plan_prompt(request, stream);
    };
    const probe_result warmed = co_await probes.warm(encode, requests, row_.cold_ttft);
    prompts_.set_warmed_streams(requests);
    if (!warmed.fault && shared && !server_.caches_prompts) learn_whether_it_caches(warmed);
    co_return warmed.fault;
  }

  /// The row's prompt has now been sent twice. A short TTFT is too noisy to tell by.
  void learn_whether_it_caches(const probe_result& again) {
    if (again.first->cached_tokens > again.first->prompt_tokens.value_or(row_.prompt.context) / 2) {
      server_.caches_prompts = true;
    } else if (row_.cold_ttft >= std::chrono::milliseconds(200) && row_.prompt.context >= 2048) {
      server_.caches_prompts = again.ttft() < row_.cold_ttft * 2 / 3;
    }
  }

  task<> open_connections(int count) {
    server_api& api = server_.api;
    // The transport may call back after an interruption has ended this cell.
    const auto waiting = std::make_shared<server_api*>(&api);
    api.link().open_connections(count, [weak = std::weak_ptr(waiting)] {
      if (const auto waiter = weak.lock()) std::exchange(*waiter, nullptr)->wake();
    });
    const time_point give_up = api.now() + std::chrono::seconds(3);  // Servers close idle connections after 5 s.
    while (*waiting != nullptr && !api.interrupted() && api.now() < give_up) co_await api.wait_until(give_up);
  }

  /// Runs the load to its end, and looks at the client, the server and the progress on every tick.
  task<> follow(client_watch& client, server_watch& server, progress_reporter& progress) {
    const dispatcher& load = run_.state();
    progress.enter(sweep_phase::starting);
    run_.start();
    const time_point began = server_.api.now();
    load_progress live(progress, load, began, settings_.warmup + settings_.duration);
    for (time_point next_tick = began + tick; !load.done();) {
      co_await run_.advance(next_tick);
      const time_point now = server_.api.now();
      if (now < next_tick) continue;
      if (load.phase() < scheduler_phase::measuring) {
        client.restart();
      } else {
        client.add_lag(now - next_tick);
      }
      if (load.phase() == scheduler_phase::measuring) server.sample(now);
      if (!load.done()) live.update(now);
      next_tick = now + tick;
    }
  }

  endpoint& server_;
  run_record& record_;
  const plan& settings_;
  const conversation_list& conversations_;
  const prepared_row& row_;
  load_shape shape_;
  prompt_store prompts_;
  load_run run_;
};

}  // namespace speedmatrix::detail
