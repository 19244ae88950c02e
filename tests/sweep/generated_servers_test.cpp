#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <iostream>
#include <map>
#include <regex>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/service_level.hpp"
#include "speedmatrix/measure/detail/statistics.hpp"
#include "support/generated_server.hpp"
#include "support/warning_codes.hpp"

// Hunts for a wrong figure that passes as valid. SPEEDMATRIX_SEEDS=20000 makes the hunt longer, and prints its tally.

namespace speedmatrix::generated_servers_test {

using namespace std::chrono_literals;
using namespace test_support;

struct scenario {
  server_traits traits;
  plan settings;
  bool is_benign{true};  ///< It differs from a clean server only in dialect, pace or bundling.

  bool is_clean() const { return is_benign && traits.usage == usage_style::running && traits.bundle <= 4; }
};

class scenario_maker {
 public:
  explicit scenario_maker(std::uint64_t seed) : random_(seed) {}

  scenario make() {
    choose_dialect_and_pace();
    if (chance(0.7)) choose_faults();
    leave_some_evidence();
    choose_load();
    return made_;
  }

 private:
  bool chance(double share) { return random_.uniform() < share; }
  int between(int low, int high) {
    return low + static_cast<int>(random_.below(static_cast<std::size_t>(high - low) + 1));
  }
  template <class T>
  T one_of(std::initializer_list<T> values) {
    return values.begin()[random_.below(values.size())];
  }
  bool fault(double share) {
    const bool has_it = chance(share);
    made_.is_benign = made_.is_benign && !has_it;
    return has_it;
  }

  void choose_dialect_and_pace() {
    using enum dialect;
    made_.traits = {.speaks = one_of({content, content, parts, reasoning_first, tool_call, completion_text}),
                    .usage = one_of({usage_style::running, usage_style::running, usage_style::final_only,
                                     usage_style::final_only, usage_style::none}),
                    .finishes_on_last_token = chance(0.5),
                    .first_token = between(20, 600) * 1ms,
                    .pace = between(3000, 30'000) * 1us,
                    .jitter = one_of({0.0, 0.1, 0.5}),
                    .bundle = one_of({1, 1, 1, 2, 3, 4, 8, 16, 50}),
                    .bundle_varies = chance(0.3),
                    .first_token_alone = chance(0.5),
                    .bundles_only_under_load = chance(0.2),
                    .reports_reasoning = chance(0.6),
                    .open_reasoning = one_of({0, 0, 40}),
                    .count_omits_reasoning = chance(0.2),
                    .terse = chance(0.2)};
  }

  void choose_faults() {
    using enum miscount;
    server_traits& traits = made_.traits;
    if (fault(0.3)) traits.hidden = one_of({20, 60, 150, 300, 600});
    traits.hides_only_under_load = chance(0.25);
    if (fault(0.25)) traits.counts = one_of({doubled, halved, jump, restart, per_event, stuck});
    if (fault(0.25)) traits.pause = between(200, 2000) * 1ms;
    if (fault(0.2)) traits.freeze = between(500, 3000) * 1ms;
    if (fault(0.2)) traits.hang_share = 0.3;
    if (fault(0.1)) traits.dying_share = 0.15;
    if (fault(0.15)) traits.refused_share = 0.1;
    if (fault(0.1)) traits.cut_share = 0.1;
  }

  /// No client can find what leaves no trace. docs/method.md names these limits.
  void leave_some_evidence() {
    server_traits& traits = made_.traits;
    if (traits.hidden > 0 && traits.speaks != dialect::reasoning_first) traits.open_reasoning = 0;
    if (traits.counts != miscount::none) traits.count_omits_reasoning = false;
    const bool has_true_counts = traits.usage != usage_style::none && traits.counts == miscount::none;
    const bool is_reported = has_true_counts && traits.reports_reasoning && traits.open_reasoning == 0;
    if (!is_reported && traits.hidden < 150) traits.hides_only_under_load = false;
    if (traits.speaks != dialect::tool_call) return;
    traits.counts = miscount::none;
    if (traits.usage != usage_style::running) traits.bundles_only_under_load = false;
  }

  void choose_load() {
    server_traits& traits = made_.traits;
    plan& settings = made_.settings = small_plan({between(1, 6)});
    settings.contexts = {0};
    settings.skip_prefill = true;
    settings.seed = random_.next();
    settings.max_tokens = traits.hidden + between(100, 250);
    const nanoseconds reply = traits.first_token + traits.pace * *settings.max_tokens + traits.pause;
    settings.warmup = reply * between(0, 120) / 100;
    settings.duration = reply * between(210, 350) / 100 + traits.freeze;
    traits.freeze_after = settings.warmup + settings.duration * between(0, 100) / 100;
    // A usual cell, in which no reply finishes.
    const bool replies_go_on = made_.is_benign && chance(0.3);
    if (chance(0.8)) settings.max_errors = error_budget{.count = 100};
    const int mode = replies_go_on ? 2 : between(0, 5);
    if (replies_go_on) settings.max_tokens = 4096;
    settings.sustained = mode > 1;
    if (mode == 0) settings.burst = burst_plan{.requests_per_stream = 3};
    if (mode == 1) settings.open_loop = open_loop_plan{.rates = {between(2, 4) / to_seconds(reply)}};
  }

  detail::random_source random_;
  scenario made_;
};

struct range {
  double low;
  double high;
};

/// The figures by their definitions, from what the server did.
class truth {
 public:
  truth(const scenario& tried, const std::vector<true_reply>& load, const request_collector::reported_row& row)
      : load_(load),
        requests_(row.requests),
        start_(row.window_start),
        end_(start_ + from_seconds(*row.cell.measured_seconds)),
        is_open_(tried.settings.open_loop.has_value()),
        given_up_at_(is_open_ ? end_ + tried.settings.duration : end_),
        last_counted_(tried.settings.burst ? end_ : end_ - 1ns) {}

  double total() const {
    double tokens = 0;
    for (const true_reply& reply : load_) tokens += made_between(reply, start_ - 1ns, last_counted_);
    return tokens / to_seconds(end_ - start_);
  }

  double ttft_ms() const {
    std::vector<double> waits;
    nanoseconds longest{};
    time_point last_answered = time_point::min();
    for (const true_reply& reply : load_) {
      if (reply.first_event > given_up_at_) continue;
      longest = std::max(longest, reply.first_event - reply.received);
      last_answered = reply.received;
    }
    for (std::size_t id = 0; id < load_.size(); ++id) {
      const true_reply& reply = load_[id];
      const request_result& record = requests_.at(id);
      const bool was_refused = reply.tokens.empty() ? reply.ends
                                                    : record.outcome == request_outcome::failed &&
                                                          !record.first_token && reply.first_event < end_;
      if (record.warmup || was_refused) continue;
      const nanoseconds starved_after =
          std::max<nanoseconds>(2s, longest * (last_answered > reply.received + 2s ? 1 : 3));
      if (reply.first_event <= given_up_at_) {
        waits.push_back(to_milliseconds((reply.hidden > 0 ? reply.tokens[0] : reply.first_event) - reply.received));
      } else if (is_open_ || given_up_at_ - reply.received > starved_after) {
        waits.push_back(to_milliseconds(given_up_at_ - reply.received));
      }
    }
    return detail::median_of(waits).value_or(0);
  }

  /// Where requests differ widely, a few milliseconds of weight move the median from one to the next. So the truth is
  /// the speeds from 45% to 55% of the time, give or take the one token that an edge cuts.
  range per_request() const { return {speed_at(0.45, -1), speed_at(0.55, 1)}; }

 private:
  double speed_at(double share_of_time, double extra_tokens) const {
    std::multimap<double, double> seconds_at;
    double seconds = 0;
    for (const true_reply& reply : load_) {
      if (reply.first_event == time_point::max()) continue;
      const time_point from = std::max(reply.first_event, start_);
      const time_point to = reply.ends ? std::min(reply.tokens.back(), end_) : end_;
      if (to <= from) continue;
      seconds_at.emplace((made_between(reply, from, to) + extra_tokens) / to_seconds(to - from), to_seconds(to - from));
      seconds += to_seconds(to - from);
    }
    double below = 0;
    for (const auto& [speed, weight] : seconds_at) {
      below += weight;
      if (below > share_of_time * seconds) return speed;
    }
    return 0;
  }

  static double made_between(const true_reply& reply, time_point after, time_point upto) {
    return static_cast<double>(std::ranges::upper_bound(reply.tokens, upto) -
                               std::ranges::upper_bound(reply.tokens, after));
  }

  const std::vector<true_reply>& load_;
  const std::vector<request_result>& requests_;
  time_point start_;
  time_point end_;
  bool is_open_;
  time_point given_up_at_;
  time_point last_counted_;
};

/// What a reader of the cell and its warnings takes a speed to be, as factors of the figure.
range claimed_factors(const decode_cell& cell, bool per_request) {
  static const std::regex between("between ([0-9,]+) and ([0-9]+(,[0-9]{3})*)");
  static const std::regex off_by("off by up to ([0-9,]+)%");
  const auto number = [](std::string digits) {
    std::erase(digits, ',');
    return std::stod(digits);
  };
  const double tolerance = detail::has_warning(cell, "estimated_tokens") ? 0.1 : 0.03;
  range factors{1 / (1 + tolerance), 1 / (1 - tolerance)};
  for (const warning& doubt : cell.warnings) {
    if (per_request && doubt.code == "hidden_reasoning") continue;
    if (std::smatch found; std::regex_search(doubt.message, found, between)) {
      factors.low *= number(found[1]) / *cell.total_tokens_per_second;
      factors.high *= number(found[2]) / *cell.total_tokens_per_second;
    } else if (std::regex_search(doubt.message, found, off_by)) {
      factors.low *= 1 - std::min(number(found[1]) / 100, 1.0);
      factors.high *= 1 + number(found[1]) / 100;
    }
  }
  return factors;
}

/// The figures that are wrong, each with its truth.
std::string violations(const decode_cell& cell, const truth& known) {
  std::string wrong;
  const auto check = [&](const char* name, std::optional<double> figure, range factors, range real) {
    if (!figure ? !cell.warnings.empty() : *figure * factors.low <= real.high && *figure * factors.high >= real.low)
      return;
    wrong += std::string(name) + ' ' + testing::PrintToString(figure) + " for " + detail::compact(real.low) + " to " +
             detail::compact(real.high) + ". ";
  };
  const double least_ttft = detail::has_warning(cell, "hidden_reasoning") ? 0 : 1 / 1.03;
  check("total", cell.total_tokens_per_second, claimed_factors(cell, false), {known.total(), known.total()});
  check("TTFT", cell.ttft_ms, {least_ttft, 1 / 0.97}, {known.ttft_ms(), known.ttft_ms()});
  check("per request", cell.per_request_tokens_per_second, claimed_factors(cell, true), known.per_request());
  return wrong;
}

std::string description(const scenario& tried, const decode_cell& cell) {
  const server_traits& t = tried.traits;
  const json traits{{"dialect", t.speaks},
                    {"usage", t.usage},
                    {"bundle", {t.bundle, t.bundle_varies, t.first_token_alone, t.bundles_only_under_load}},
                    {"hidden", {t.hidden, t.reports_reasoning, t.hides_only_under_load}},
                    {"reasoning", {t.open_reasoning, t.count_omits_reasoning, t.terse}},
                    {"counts", t.counts},
                    {"pauses", {to_seconds(t.pause), to_seconds(t.freeze)}},
                    {"losses", {t.hang_share, t.dying_share, t.refused_share, t.cut_share}},
                    {"load", {cell.mode, cell.concurrency, *tried.settings.max_tokens}}};
  return traits.dump() + ' ' + testing::PrintToString(warning_codes(cell)) + ' ' + cell.reason;
}

void try_seed(std::uint64_t seed, std::map<std::string, int>& tally) {
  const scenario tried = scenario_maker(seed).make();
  generated_server server(tried.traits, seed);
  const decode_cell cell = server.measure(tried.settings).decode.at(0);
  const std::string name = "seed " + std::to_string(seed) + ' ' + description(tried, cell);
  const std::string kind = tried.is_benign ? "benign" : "faulty";
  ++tally[kind];
  if (cell.status != cell_status::valid) {
    EXPECT_NE(cell.reason, "") << name;
    return;
  }
  ++tally[kind + " with figures"];
  for (const warning& doubt : cell.warnings) ++tally[kind + " with " + doubt.code];
  EXPECT_EQ(violations(cell, truth(tried, server.load, server.rows.back())), "") << name;
  const bool may_warn = !tried.is_clean() || tried.settings.open_loop;
  EXPECT_TRUE(may_warn || cell.warnings.empty()) << name;
}

TEST(GeneratedServers, EachFigureIsTrueOrMissingOrBoundedByAWarning) {
  const char* wanted = std::getenv("SPEEDMATRIX_SEEDS");
  const std::uint64_t seeds = wanted != nullptr ? std::stoul(wanted) : 300;
  std::map<std::string, int> tally;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) try_seed(seed, tally);
  EXPECT_GE(tally["benign with figures"], 0.9 * tally["benign"]);
  if (wanted == nullptr) return;
  for (const auto& [what, count] : tally) std::cout << count << ' ' << what << '\n';
}

}  // namespace speedmatrix::generated_servers_test
