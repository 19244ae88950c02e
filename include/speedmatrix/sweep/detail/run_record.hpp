#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::detail {

/// The result so far, and its notes, which the observer hears as they are added.
class run_record {
 public:
  run_record(const event_loop& clock, sweep_observer& observer) : clock_(clock), observer_(observer) {}

  sweep_result data;

  const plan& settings() const { return data.run.settings; }

  void note(const std::string& text) {
    auto& notes = data.run.notes;
    if (std::find(notes.begin(), notes.end(), text) != notes.end()) return;
    notes.push_back(text);
    observer_.on_note(text);
  }

  /// The row of that cell, which is added if it is new.
  decode_cell& row_of(const decode_cell& cell) {
    const auto place = std::lower_bound(data.decode.begin(), data.decode.end(), cell,
                                        [](const auto& a, const auto& b) { return a.key() < b.key(); });
    return place != data.decode.end() && place->key() == cell.key() ? *place : *data.decode.insert(place, cell);
  }

  prefill_point* point_of(std::int64_t context) {
    const auto point = std::ranges::find(data.prefill, context, &prefill_point::context);
    return point == data.prefill.end() ? nullptr : &*point;
  }

  void start_clock() { counted_until_ = clock_.now(); }

  /// It adds to the time of a run that this one resumes.
  void update_elapsed() {
    const time_point now = clock_.now();
    data.run.elapsed_seconds = data.run.elapsed_seconds.value_or(0) + to_seconds(now - counted_until_);
    counted_until_ = now;
  }

 private:
  const event_loop& clock_;
  sweep_observer& observer_;
  time_point counted_until_{};
};

}  // namespace speedmatrix::detail
