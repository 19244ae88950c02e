#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/core/version.hpp"
#include "speedmatrix/measure/detail/known_workloads.hpp"
#include "speedmatrix/sweep/detail/conversation_sizer.hpp"
#include "speedmatrix/sweep/detail/discovery.hpp"
#include "speedmatrix/sweep/detail/negotiation.hpp"
#include "speedmatrix/sweep/detail/planning.hpp"
#include "speedmatrix/sweep/detail/presets.hpp"
#include "speedmatrix/sweep/detail/recipe_rules.hpp"
#include "speedmatrix/sweep/detail/recorded_turns.hpp"
#include "speedmatrix/sweep/detail/resume.hpp"
#include "speedmatrix/sweep/detail/row_layout.hpp"
#include "speedmatrix/sweep/detail/row_run.hpp"
#include "speedmatrix/sweep/options.hpp"

namespace speedmatrix::detail {

/// A sweep from end to end: discover, plan, agree on requests, and then one context after another.
class sweep_run {
 public:
  sweep_run(transport& link, plan wanted, sweep_options options)
      : options_(std::move(options)),
        observer_(options_.observer != nullptr ? *options_.observer : null_observer_),
        recipes_(all_recipes()),
        plan_is_sound_(check_sweep(wanted, recipes_, !options_.workloads.empty())),
        server_(link, options_.replicas),
        record_(link, observer_),
        source_(wanted.prompts, wanted.seed, fields_set_by(wanted)),
        wanted_(std::move(wanted)) {
    server_.links = links_of(link, options_);
    if (plan_is_sound_) plan_is_sound_ = check_links(server_.links);
    if (plan_is_sound_ && wanted_.trace) take_trace();
    if (!wanted_.prompts) return;
    conversation_list& conversations = source_.conversations();
    if (wanted_.max_tokens || wanted_.output_lengths) conversations.replace_output_limits();
    if (!wanted_.max_tokens) wanted_.max_tokens = conversations.usual_output_limit();
    wanted_.prompts = prompt_set{.name = wanted_.prompts->name,
                                 .digest = wanted_.prompts->digest,
                                 .sets_output_limits = conversations.sets_output_limits()};
  }

  void interrupt() { server_.interrupt(); }

  task<result<sweep_result>> run() {
    if (!plan_is_sound_) co_return plan_is_sound_.error();
    const result<void> ready = co_await prepare();
    if (server_.api.interrupted()) co_return server_api::interruption();
    if (!ready) co_return ready.error();
    observer_.on_plan(record_.data, from_seconds(all_work_left().seconds));
    if (!options_.dry_run) co_await measure();
    co_return std::move(record_.data);
  }

 private:
  std::vector<workload_recipe> all_recipes(recorded_conversations recorded = {}) const {
    std::vector<workload_recipe> recipes = known_workloads(trace_, std::move(recorded));
    recipes.insert(recipes.end(), options_.workloads.begin(), options_.workloads.end());
    return recipes;
  }

  /// The plan goes into the result, and keeps only the trace's name.
  void take_trace() {
    trace_ = std::make_shared<trace_part>(*wanted_.trace, wanted_.max_tokens);
    recipes_ = all_recipes();
    const request_trace& trace = trace_->trace();
    wanted_.trace->recording = request_trace{.name = trace.name, .digest = trace.digest, .format = trace.format};
  }

  static json fields_set_by(const plan& wanted) {
    json fields = parse_json(wanted.extra_body).value_or(json());
    if (wanted.temperature) fields.merge_patch({{"temperature", *wanted.temperature}});
    return fields;
  }

  work_left all_work_left() const { return estimate_work_left(record_.data, layout_, server_.caches_prompts); }

  task<result<void>> prepare() {
    record_.data.hardware = options_.hardware;
    record_.data.run = {.tool_version = std::string(version),
                        .started_at = options_.started_at,
                        .server = server_.api.link().address(),
                        .settings = wanted_,
                        .label = options_.label};
    if (server_.replicas.size() > 1) {
      for (const endpoint* replica : server_.replicas)
        record_.data.run.replicas.push_back(replica->api.link().address());
    }
    record_.start_clock();
    progress_.enter(sweep_phase::connecting);
    if (!options_.workers.empty()) record_.data.run.workers = static_cast<int>(server_.links.size());
    result<void> step = co_await check_workers_run(server_.api, server_.links);
    if (step) step = co_await discover(server_, record_, wanted_, options_);
    if (!step) co_return step;
    if (wanted_.preset) fill_in_preset(wanted_.preset->kind);
    negotiation::propose(server_, wanted_);
    if (server_.replicas.size() > 1) {
      for (endpoint* replica : server_.replicas) negotiation::propose(*replica, wanted_);
    }

    // Only the server can say how long conversations are, and they decide the plan. Otherwise the plan comes first,
    // so that one that is refused costs the server nothing.
    const bool has_conversations = !source_.conversations().empty();
    if (has_conversations) {
      if (wanted_.conversation) step = use_recorded_turns();
      if (step) step = co_await negotiate();
      if (!step) co_return step;
      co_await take_context_from_conversations();
    }
    step = make_plan();
    if (step && has_conversations) note_conversations();
    if (step && !has_conversations) step = co_await negotiate();
    record_.data.run.route = server_.requests.route();
    co_return step;
  }

  void fill_in_preset(preset_kind kind) {
    const conversation_list& conversations = source_.conversations();
    const std::optional<std::int64_t> length = server_.facts.info.model_length;
    const bool sets_lengths = conversations.empty() && wanted_.contexts.empty() && !wanted_.prompt_lengths;
    preset_filler(wanted_, server_.facts.info).fill({!conversations.empty(), conversations.sets_output_limits()});
    if (const std::string note = preset_note(kind, length); sets_lengths && !note.empty()) record_.note(note);
  }

  result<void> use_recorded_turns() {
    source_.conversations().split_into_turns();
    if (source_.conversations().empty())
      return error{error_kind::bad_input, "a conversation needs a user's text, and the prompts have none"};
    recipes_ = all_recipes([this] { return take_recorded_turns(source_.conversations(), sizer_.bytes_a_token()); });
    return {};
  }

  task<result<void>> negotiate() {
    if (options_.dry_run) co_return result<void>();
    co_await gauges_.find();
    const fallible_replica_step agree = [this](endpoint& replica, std::size_t) -> task<result<void>> {
      prober probes(replica, wanted_.limits);
      negotiation terms(replica, probes, source_, record_);
      co_return co_await terms.run();
    };
    const result<void> agreed = co_await try_on_each_replica(server_, agree);
    co_return agreed ? combine_terms(server_, record_) : agreed;
  }

  task<> take_context_from_conversations() {
    conversation_list& conversations = source_.conversations();
    if (!options_.dry_run) co_await sizer_.calibrate(server_.facts.info.model_length.value_or(1024) / 2, record_);
    conversation_sizer lengths(server_, probes_, sizer_, conversations, !options_.dry_run);
    conversations.counts_grow = sizer_.trusts_usage();
    conversations.cut_at = co_await lengths.find_cut();
    const std::int64_t length = co_await lengths.median_length(record_);
    wanted_.contexts.assign(1, std::min(length, limits::context));
    wanted_.prefill_contexts = wanted_.prefill_contexts.value_or(std::vector<std::int64_t>());

    const std::int64_t sent = options_.resume_from ? options_.resume_from->run.conversations_sent.value_or(0) : 0;
    record_.data.run.conversations_sent = std::max<std::int64_t>(sent, 0);
    conversations.resume_after(static_cast<std::size_t>(*record_.data.run.conversations_sent));
  }

  void note_conversations() {
    const conversation_list& conversations = source_.conversations();
    record_.note((wanted_.conversation ? "Users take the file's " : "Requests take the file's ") +
                 counted(conversations.size(), "conversation") +
                 " in turn, and each cell goes on where the last one stopped. The context is their median length" +
                 (wanted_.conversation ? " at the first turn" : "") +
                 (wanted_.skip_prefill ? "." : ", and prefill is measured on generated text of that length."));
    for (const std::string& note : conversations.notes(wanted_.conversation.has_value())) record_.note(note);
  }

  result<void> make_plan() {
    if (trace_) fit_to_trace(server_.facts, record_, *trace_, wanted_);
    if (auto fitted = fit_plan(server_, record_, wanted_, has_cells(wanted_, recipes_)); !fitted) return fitted;
    if (auto sound = check_columns(record_.settings(), recipes_); !sound) return sound;
    record_.data.prefill = layout_.prefill_points();
    record_.data.decode = layout_.cells();
    layout_.plan_searches();
    for (const decode_cell& cell : record_.data.decode) note_uneven_deal(cell, record_);
    return options_.resume_from ? resume(record_, *options_.resume_from, server_.api) : result<void>();
  }

  task<> measure() {
    const std::vector<std::int64_t> contexts = measured_contexts(record_.settings());
    const std::optional<std::int64_t> model_length = server_.facts.info.model_length;
    const work_left left = all_work_left();
    show_work_left(left, progress_.state);
    if (left.steps > 0) {
      progress_.enter(sweep_phase::calibrating);
      co_await drain_.learn_idle_state();
      if (source_.conversations().empty())  // Otherwise the plan has needed it.
        co_await sizer_.calibrate(model_length.value_or(contexts.front() * 2) / 2, record_);
    }
    const row_run::tools tools{server_, gauges_, drain_,  source_,   sizer_,
                               cached_, layout_, record_, progress_, observer_};
    // Each round covers the whole plan, so that a server's drift shows as noise between them.
    for (int round = 0; round < record_.settings().repeat.value_or(1); ++round) {
      for (const std::int64_t context : contexts) {
        if (server_.is_closed()) break;
        row_run row(tools, context, round);
        co_await row.run();
      }
    }
    conclude();
  }

  void conclude() {
    const std::optional<std::string>& lost_because = server_.lost_because;
    record_.data.run.outcome = lost_because                ? run_outcome::server_lost
                               : server_.api.interrupted() ? run_outcome::interrupted
                                                           : run_outcome::finished;
    const std::string reason = lost_because ? loss_reason(server_, record_.data.run) : "The run was interrupted.";
    const auto explain = [&reason](auto& rows) {
      for (auto& row : rows) {
        if (row.pending) row.reason = reason;
      }
    };
    explain(record_.data.prefill);
    explain(record_.data.decode);
    record_.data.run.slo_met = target_verdict(record_.data);
    record_.update_elapsed();
  }

  sweep_options options_;
  sweep_observer null_observer_;
  sweep_observer& observer_;
  std::shared_ptr<const trace_part> trace_;
  std::vector<workload_recipe> recipes_;
  result<void> plan_is_sound_;
  endpoint server_;
  run_record record_;
  prompt_source source_;
  plan wanted_;
  progress_reporter progress_{observer_};
  prober probes_{server_, wanted_.limits};
  prompt_sizer sizer_{server_, probes_, source_};
  cache_verdict cached_;
  server_gauges gauges_{server_};
  replica_drains drain_{server_, wanted_.limits, source_, record_, progress_};
  row_layout layout_{server_.facts, record_.settings(), recipes_};
};

}  // namespace speedmatrix::detail
