#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/warning_codes.hpp"
#include "speedmatrix/measure/detail/checks.hpp"
#include "speedmatrix/measure/detail/replica_checks.hpp"
#include "speedmatrix/sweep/detail/cache_hits.hpp"
#include "speedmatrix/sweep/detail/cache_warming.hpp"
#include "speedmatrix/sweep/detail/conversation_checks.hpp"
#include "speedmatrix/sweep/detail/load_run.hpp"
#include "speedmatrix/sweep/detail/prefill.hpp"
#include "speedmatrix/sweep/detail/progress.hpp"
#include "speedmatrix/sweep/detail/prompt_store.hpp"
#include "speedmatrix/sweep/detail/segment_checks.hpp"
#include "speedmatrix/sweep/detail/segment_sizer.hpp"
#include "speedmatrix/sweep/detail/server_watch.hpp"

namespace speedmatrix::detail {

/// Measures one cell, from warming its prompts to closing its requests.
class cell_measurement {
 public:
  cell_measurement(endpoint& server, run_record& record, prompt_source& source, prompt_sizer& sizer,
                   const prepared_row& row, std::string_view mode, std::unique_ptr<workload> load)
      : server_(server),
        record_(record),
        settings_(record.settings()),
        source_(source),
        sizer_(sizer),
        conversations_(source.conversations()),
        row_(row),
        shape_(load->shape()),
        prefixes_(load->prefixes()),
        prompts_(source, row.prompt, prompt_variety(), server.requests.chat),
        run_(server, std::move(load), options(mode), encoder(), settings_.detect_loops, server.links.size()) {}

  /// Gives `planned` its status and figures.
  task<decode_cell> run(decode_cell planned, const server_gauges& gauges, progress_reporter& progress) {
    planned.pending = false;
    planned.reason.clear();
    progress.enter(sweep_phase::preparing);
    // A user's workload may give any large number of streams to mean no limit.
    const int streams = std::clamp(planned.concurrency, 1, shape_.streams);
    if (shape_.sends_segments && !source_.costs) co_await size_segments();
    const std::optional<reply_fault> cold_fault = co_await warm_prompts(streams);
    if (cold_fault) {
      planned.status = cold_fault->status;
      planned.reason = cold_fault->reason;
      co_return planned;
    }
    const bool counts_hits = gauges.before_any_load().prompt_tokens && server_.facts.info.prompt_cache != false;
    server_load before;
    if (counts_hits) before = co_await gauges.look();
    co_await server_.wait_if_asked();
    co_await run_.open_connections(deals_streams(shape_) ? streams : static_cast<int>(server_.replicas.size()));

    server_watch server(server_, run_.state(), settings_.duration);
    co_await follow(server, progress);
    progress.enter(sweep_phase::draining);
    co_await server.finish();
    co_await run_.hang_up();
    if (!run_.workers().has_closed_streams()) {
      planned.status = cell_status::failed;
      planned.reason = stuck_worker_reason();
      co_return planned;
    }

    cell_evidence evidence{.log = log(), .server = server.view()};
    evidence.replicas = record_.data.run.replicas;
    run_.workers().add_evidence(evidence);
    if (row_.cold_ttft > nanoseconds{}) evidence.cold_prefill = {row_.prompt.context, row_.cold_ttft};
    if (row_.wrong_length && !prompts_.has_own_prompts()) evidence.known_doubts.push_back(*row_.wrong_length);
    if (run_.fault()) planned.loop_excerpt = run_.fault()->loop_excerpt;
    decode_cell cell = conversations_.empty() ? judge_cell(evidence, std::move(planned))
                                              : judge_with_conversations(evidence, std::move(planned));
    judge_replicas(log(), record_.data.run.replicas, cell);
    if (cell.status != cell_status::valid) co_return cell;
    warn_of_wrong_lengths(cell);
    if (settings_.search && cell.request_rate && cell.slo_met == true &&
        *cell.request_rate * *cell.measured_seconds < 100) {
      record_.note(
          "A window of under 100 arrivals can't show a small overload, so the rate that the search finds may be too "
          "high. Confirm it with a longer --duration.");
    }
    if (cell.long_run_tokens_per_second) {
      record_.note(
          "Some totals differ by over 10% from the estimated long-run rate, because the streams send their requests in "
          "waves. Add --stagger to measure that rate.");
    }
    cache_hits hits(server_, record_, log(), prompts_);
    if (counts_hits && !cell.cache_hit_share) {
      const server_load after = co_await gauges.look();
      hits.add_metrics(before, after);
    }
    hits.judge(cell);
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
      encoded_prompt prompt = prompts_.encode(spec, request, stream, log());
      if (spec.fields) prompt.fields = server_.requests.members_to_add(*spec.fields);
      return prompt;
    };
  }

  load_options options(std::string_view mode) const {
    const bool lengths_vary = settings_.trace || settings_.prompt_lengths || settings_.conversation;
    return {.stall_timeout = settings_.limits.stall,
            .first_token_timeout = first_token_limit(settings_.limits, row_, shape_.streams, shape_.longest_prompt,
                                                     shape_.open ? 1 : shape_.streams),
            .max_tokens = settings_.max_tokens,
            .replies_fill_limit = settings_.ignore_eos,
            .model_length = lengths_vary ? longest_request(server_.facts) : server_.facts.info.model_length,
            .counting = server_.counting,
            .slo = settings_.slo,
            .max_errors = settings_.max_errors,
            .plan_prompt_tokens = conversations_.empty() ? row_.prompt.context : 0,
            .skips_long_prompts = lengths_vary || !conversations_.empty(),
            .allows_queue = settings_.allow_queueing || shape_.pauses,
            .tags_users = mode == load_mode::conversation};
  }

  void warn_of_wrong_lengths(decode_cell& cell) const {
    if (prompts_.has_own_prompts()) {
      if (!sizer_.trusts_usage()) return;
      const auto doubt = check_prompt_lengths(log(), prompts_.sent(), prompts_.text().costs(), source_.has_own_text());
      if (doubt && !has_warning(cell, doubt->code)) cell.warnings.push_back(*doubt);
      return;
    }
    // A server may cut a prompt only to make room for a long reply, which the prefill point does not ask for.
    const std::int64_t whole = row_.point.prompt_tokens.value_or(0);
    if (!conversations_.empty() || row_.wrong_length || cell.prompt_tokens.value_or(whole) >= whole - whole / 50 - 16)
      return;
    cell.warnings.push_back({warning_code::prompt_length,
                             "The server counted " + counted(*cell.prompt_tokens, "token") + " of a prompt of " +
                                 grouped(whole) + ", so it truncates prompts under load. Lower --max-tokens."});
  }

  decode_cell judge_with_conversations(cell_evidence& evidence, decode_cell planned) {
    record_.data.run.conversations_sent = static_cast<std::int64_t>(conversations_.turns_taken());
    const bool workload_took_them = prompts_.sent_conversations().empty() && conversations_.turns_taken() > first_turn_;
    const std::deque<sent_conversation> taken =
        workload_took_them ? sent_in_turns(log(), first_turn_) : prompts_.sent_conversations();
    const conversation_checks sent(conversations_, taken, log());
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

  /// It also makes the filler, for which no window should wait.
  task<> size_segments() {
    segment_sizer lengths(server_, sizer_, source_);
    source_.costs = co_await lengths.run();
  }

  task<std::optional<reply_fault>> warm_prompts(int streams) {
    const bool has_plan_prompts = shape_.warm_plan_prompts && prompts_.prompts_recur();
    if (has_plan_prompts) prompts_.hold_plan_prompts(streams, log());
    for (const prompt_segment& prefix : prefixes_) prompts_.hold_prefix(prefix, log());
    if (server_.caches_prompts == false) co_return std::nullopt;

    const prompts_to_warm wanted{has_plan_prompts ? streams : 0, prefixes_};
    co_return co_await warm_replicas(server_, settings_, row_, prompts_, log(), wanted);
  }

  /// Runs the load to its end, and looks at the client, the server and the progress on every tick.
  task<> follow(server_watch& server, progress_reporter& progress) {
    const worker_team& workers = run_.workers();
    progress.enter(sweep_phase::starting);
    workers.start_on_each([](worker& each) { each.client().restart(); });
    run_.start();
    const time_point began = server_.api.now();
    load_progress live(progress, run_.state(), began, settings_.warmup);
    for (time_point next_tick = began + tick; run_.phase() != scheduler_phase::done;) {
      co_await run_.advance(next_tick);
      const time_point now = server_.api.now();
      if (now < next_tick) continue;
      workers.start_on_each([has_opened = run_.phase() >= scheduler_phase::measuring, next_tick](worker& each) {
        has_opened ? each.client().add_lag(next_tick) : each.client().restart();
      });
      if (look_at_load(server, live, now)) progress.report();
      next_tick = now + tick;
    }
    workers.start_on_each([](worker& each) { each.client().stop(); });
  }

  /// True if the observer has progress to hear of. That may take a while, so it is left until the workers can go on.
  bool look_at_load(server_watch& server, load_progress& live, time_point now) const {
    const auto held = run_.lock();
    if (run_.state().phase() == scheduler_phase::measuring) server.sample(now);
    return !run_.state().done() && live.update(now);
  }

  endpoint& server_;
  run_record& record_;
  const plan& settings_;
  prompt_source& source_;
  prompt_sizer& sizer_;
  const conversation_list& conversations_;
  std::size_t first_turn_{conversations_.turns_taken()};
  const prepared_row& row_;
  load_shape shape_;
  std::vector<prompt_segment> prefixes_;
  prompt_store prompts_;
  load_run run_;
};

}  // namespace speedmatrix::detail
