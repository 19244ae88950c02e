#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/plan.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/time.hpp"

namespace speedmatrix {

/// What must be known of a load before it starts.
struct load_shape {
  int streams{1};  ///< The most requests in flight. Others that are due wait on our side, in order.

  /// Requests arrive whatever the server does. Latency then counts from when they were due, and a long wait for a first
  /// token is reported as such and doesn't fail the cell.
  bool open{false};
  nanoseconds grace{};  ///< How long the cell may go on after its window, while requests still await a first token.
  std::optional<int> requests{};  ///< Where their number ends the cell: how many, not counting warm-up ones.
  std::optional<double>
      precision{};               ///< As in `plan`: close a window of known length once its rate is this well known.
  bool warm_plan_prompts{true};  ///< Before the cell. Turn it off if no request is to find them cached.
  bool pauses{false};            ///< Streams rest between requests, so they are not expected to run all at once.
  bool timeline{false};          ///< Keep the arrivals and the requests in flight for each slice of the window.
  /// Its longest prompt, where that is longer than the context. The wait for a first token allows for it.
  std::int64_t longest_prompt{0};
  bool restarts_together{false};  ///< Equal replies that start at once. The cell then has an estimate for the long run.
  bool queues{false};             ///< It has more streams than the server runs, on purpose.
  bool sends_segments{true};      ///< The server then counts a few before the first such cell, so that lengths are met.
};

/// What a workload can do. It is valid only during the call that it is passed to.
class load_control {
 public:
  virtual time_point now() const = 0;

  /// The request leaves when it is due and a stream is free. One that is due after the window is dropped.
  virtual void send(request_spec request) = 0;

  /// The window opens at this time, or now if that has passed. The first call stands.
  virtual void open_window(time_point at) = 0;

  /// The window closes at this time, or now if that has passed. The first call stands. Without one, it closes at the
  /// last token, once no request is left.
  virtual void close_window(time_point at) = 0;

  /// Calls `workload::on_timer` with `tag` at this time, unless the window has closed. A request that is made only
  /// then takes no room meanwhile.
  virtual void set_timer(time_point at, std::uint32_t tag) = 0;

 protected:
  load_control() = default;
  load_control(const load_control&) = default;
  load_control& operator=(const load_control&) = default;
  ~load_control() = default;
};

/// The traffic of one cell: which requests go when, and where the window lies. The sweep does the rest: streams,
/// prompts, time limits, counting and figures.
///
/// Its calls come one at a time, on the thread of any of the sweep's workers. They hold up the measuring, so each must
/// return at once.
class workload {
 public:
  explicit workload(load_shape shape) : shape_(shape) {}
  workload(const workload&) = delete;
  workload& operator=(const workload&) = delete;
  virtual ~workload() = default;

  const load_shape& shape() const { return shape_; }

  /// Prompts to send once before the cell, so that the server's cache holds them.
  virtual std::vector<prompt_segment> prefixes() const { return {}; }

  virtual void start(load_control& load) = 0;

  /// `at` is the time that the timer was set for. It is now or a little earlier.
  virtual void on_timer(time_point /*at*/, std::uint32_t /*tag*/, load_control& /*load*/) {}

  /// The request's time has come. A long schedule stays small if each arrival sends only the next one.
  virtual void on_due(const request_result& /*request*/, load_control& /*load*/) {}
  /// Comes again if the request is resent because a kept connection was dead.
  virtual void on_sent(const request_result& /*request*/, load_control& /*load*/) {}
  virtual void on_first_token(const request_result& /*request*/, load_control& /*load*/) {}

  /// The request has ended, and the cell goes on. `reply` is its text, without reasoning, if `keep_reply` was set.
  virtual void on_result(const request_result& /*request*/, std::string_view /*reply*/, load_control& /*load*/) {}

 private:
  load_shape shape_;
};

/// The cell that a workload is made for. The references last for the call.
struct workload_setup {
  const plan& settings;                        ///< With the contexts and the output limit filled in.
  const decode_cell& cell;                     ///< Its context, and its concurrency or rate.
  std::optional<std::int64_t> model_length{};  ///< The most tokens that the server takes in a prompt and its reply.
  std::optional<int> running_limit{};
};

/// A kind of load: its name, its cells, and a new workload for each time that one is measured.
struct workload_recipe {
  std::string mode{};  ///< Of its cells. Lower-case letters, digits and `_`.
  std::function<std::unique_ptr<workload>(const workload_setup&)> make{};
  /// One context's cells, with only what tells them apart, such as a `concurrency` or a `request_rate`. Without it, the
  /// plan's concurrencies.
  std::function<std::vector<decode_cell>(const plan&)> columns{};
  /// If not, a cell is measured wherever the server has room for one request, whatever its concurrency.
  bool runs_all_at_once{true};
};

namespace detail {

inline std::vector<decode_cell> concurrency_columns(const plan& settings, bool wanted = true) {
  std::vector<decode_cell> cells;
  for (const int streams : settings.concurrency) {
    if (wanted) cells.push_back({.concurrency = streams});
  }
  return cells;
}

}  // namespace detail
}  // namespace speedmatrix
