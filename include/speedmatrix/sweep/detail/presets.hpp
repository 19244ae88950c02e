#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "speedmatrix/core/detail/setting_kinds.hpp"
#include "speedmatrix/core/detail/sort_unique.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/sweep_result.hpp"

// The settings that `--workload` stands for. docs/presets.md gives the source of each figure.

namespace speedmatrix::detail {

struct preset_figures {
  std::int64_t model_length{0};  ///< That they need. For a shorter model, the prompts shrink in proportion.
  distribution prompt_lengths{};
  std::int64_t shared_prefix{0};
  distribution output_lengths{};
  std::optional<conversation_plan> conversation{};
  std::vector<int> concurrency{};
  std::chrono::seconds warmup{};
  std::chrono::seconds duration{};
};

inline preset_figures figures_of(preset_kind kind) {
  using namespace std::chrono_literals;
  const auto lognormal = distribution::lognormal;
  if (kind == preset_kind::chat) {
    return {.model_length = 16384,
            .prompt_lengths = lognormal(4000, 2500),
            .shared_prefix = 1000,
            .output_lengths = distribution::normal(300, 150),
            .conversation = conversation_plan{lognormal(4, 2.5), lognormal(50, 40), 45s},
            .concurrency = {8, 32, 128},
            .warmup = 15s,
            .duration = 120s};
  }
  if (kind == preset_kind::rag) {
    return {.model_length = 81920,
            .prompt_lengths = lognormal(15'000, 15'000),
            .shared_prefix = 500,
            .output_lengths = distribution::normal(500, 300),
            .concurrency = {1, 4, 16},
            .warmup = 15s,
            .duration = 90s};
  }
  return {.model_length = 131072,
          .prompt_lengths = lognormal(25'000, 5000),
          .shared_prefix = 15'000,
          .output_lengths = lognormal(320, 340),
          .conversation = conversation_plan{lognormal(60, 45), lognormal(1500, 1200), 10s},
          .concurrency = {1, 4, 16},
          .warmup = 15s,
          .duration = 120s};
}

/// In whole tokens, so that its text is exact. It does not shrink a mean below `least`.
inline distribution shrunk(const distribution& lengths, double factor, double least) {
  factor = std::min(std::max(factor, least / lengths.mean), 1.0);
  return {lengths.kind, std::round(lengths.mean * factor), std::round(lengths.spread * factor)};
}

/// With more users than the KV budget has histories for, every turn is prefilled again, and a cell takes many minutes.
inline void fit_users(preset_figures& figures, const conversation_plan& chat, double model_length, double kv_budget) {
  const double growth = chat.turns.mean / 2 * (chat.turn_tokens.mean + figures.output_lengths.mean);
  const double history = std::min(figures.prompt_lengths.mean + growth, std::max(model_length * 0.6, 1.0));
  const auto most = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(kv_budget / history, 1.0, 1e6))));
  for (int& users : figures.concurrency) users = std::min(users, most);
  sort_unique(figures.concurrency);
}

inline preset_figures fitted_figures(preset_kind kind, std::int64_t model_length,
                                     std::optional<std::int64_t> kv_budget) {
  preset_figures figures = figures_of(kind);
  const auto length = static_cast<double>(model_length);
  const double factor = std::min(length / static_cast<double>(figures.model_length), 1.0);
  figures.prompt_lengths = shrunk(figures.prompt_lengths, factor, 64);
  figures.shared_prefix = std::llround(static_cast<double>(figures.shared_prefix) * factor);
  figures.output_lengths = shrunk(figures.output_lengths, length / 4096, 16);
  if (!figures.conversation) return figures;
  conversation_plan& chat = *figures.conversation;
  chat.turn_tokens = shrunk(chat.turn_tokens, factor, 50);
  if (kv_budget) fit_users(figures, chat, length, static_cast<double>(*kv_budget));
  return figures;
}

/// What a prompt file decides in place of a preset.
struct file_parts {
  bool prompts{false};
  bool output_lengths{false};
};

/// Fills in each part of a plan that the user left to its preset, and lists the flags that would do the same.
class preset_filler {
 public:
  /// For a server that doesn't give its model's length.
  static constexpr std::int64_t assumed_length = 32768;

  preset_filler(plan& wanted, const engine_info& engine)
      : plan_(wanted),
        preset_(wanted.preset.value_or(workload_preset{})),
        figures_(fitted_figures(preset_.kind, engine.model_length.value_or(assumed_length), engine.kv_budget)) {}

  void fill(file_parts file) && {
    if (!file.prompts) fill_prompts();
    if (!file.output_lengths && !plan_.max_tokens && !plan_.output_lengths)
      plan_.output_lengths = offer("--output-lengths", figures_.output_lengths);
    if (figures_.conversation) fill_conversation(*figures_.conversation, file);
    const bool has_window = plan_.sustained || plan_.open_loop || plan_.conversation || plan_.interference;
    const plan usual;
    if (!plan_.open_loop && (has_window || plan_.burst))
      fill("--concurrency", plan_.concurrency, usual.concurrency, figures_.concurrency);
    if (has_window) {
      fill("--warmup", plan_.warmup, usual.warmup, nanoseconds(figures_.warmup));
      fill("--duration", plan_.duration, usual.duration, nanoseconds(figures_.duration));
    }
    preset_.flags = join(flags_, " ");
    plan_.preset = std::move(preset_);
  }

 private:
  void fill_prompts() {
    // With a prefix mode, all of a prompt is shared or none, so its length can't vary.
    const bool has_prefix_mode = is_kept("--prefix") || plan_.prefix != prefix_mode::shared;
    if (plan_.contexts.empty() && !plan_.prompt_lengths) {
      if (has_prefix_mode) {
        plan_.contexts.assign(1, offer("--contexts", figures_.prompt_lengths.median()));
      } else {
        plan_.prompt_lengths = offer("--prompt-lengths", figures_.prompt_lengths);
      }
    }
    if (has_prefix_mode) return;
    std::int64_t shortest = plan_.prompt_lengths ? plan_.prompt_lengths->median() : limits::context;
    for (const std::int64_t context : plan_.contexts) {
      if (context != max_context) shortest = std::min(shortest, context);
    }
    const bool leaves_room = figures_.shared_prefix <= shortest * 3 / 4;
    fill("--shared-prefix", plan_.shared_prefix, std::int64_t{0}, leaves_room ? figures_.shared_prefix : shortest / 2);
  }

  void fill_conversation(const conversation_plan& figures, file_parts file) {
    const conversation_plan usual;
    if (!plan_.conversation) {
      if (!plan_.sustained || plan_.burst || plan_.open_loop || plan_.trace) return;
      if (plan_.interference && !plan_.interference->streams) return;
      plan_.sustained = false;
      plan_.conversation = usual;
    }
    fill("--turns", plan_.conversation->turns, usual.turns, figures.turns);
    if (!file.prompts) fill("--turn-tokens", plan_.conversation->turn_tokens, usual.turn_tokens, figures.turn_tokens);
    fill("--think-time", plan_.conversation->think_time, usual.think_time, figures.think_time);
  }

  bool is_kept(std::string_view flag) const { return std::ranges::find(preset_.kept, flag) != preset_.kept.end(); }

  template <class Value>
  void fill(std::string_view flag, Value& member, const Value& usual, const Value& figure) {
    if (member == usual && !is_kept(flag)) member = offer(flag, figure);
  }

  template <class Value>
  Value offer(std::string_view flag, Value figure) {
    flags_.push_back(std::string(flag) + ' ' + typed(figure));
    return figure;
  }

  static std::string typed(std::int64_t count) { return std::to_string(count); }
  static std::string typed(const distribution& values) { return as_distribution::text(values); }
  static std::string typed(nanoseconds span) { return typed(span / std::chrono::seconds(1)); }
  static std::string typed(const std::vector<int>& counts) {
    std::string list;
    for (const int count : counts) list += (list.empty() ? "" : ",") + std::to_string(count);
    return list;
  }

  plan& plan_;
  workload_preset preset_;
  preset_figures figures_;
  std::vector<std::string> flags_;
};

/// The plan that a preset gives for a model of unknown length.
inline plan without_preset(plan wanted) {
  preset_filler(wanted, engine_info{}).fill({.prompts = wanted.prompts && !wanted.prompts->conversations.empty()});
  wanted.preset.reset();
  return wanted;
}

/// Says how the model's length has shaped a preset. Empty if it has not.
inline std::string preset_note(preset_kind kind, std::optional<std::int64_t> model_length) {
  const std::int64_t needed = figures_of(kind).model_length;
  if (model_length.value_or(preset_filler::assumed_length) >= needed) return {};
  return "The " + as_choice::text(kind) + " workload is made for a model of " + counted(needed, "token") +
         ", so its lengths are scaled down to " +
         (model_length ? "this one's " + grouped(*model_length) + '.'
                       : "a guess of " + grouped(preset_filler::assumed_length) + ". Give --model-length.");
}

}  // namespace speedmatrix::detail
