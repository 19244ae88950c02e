#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "speedmatrix/core/sweep_result.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::detail {

/// The result so far, and its notes, which the observer hears as they are added.
class run_record {
 public:
  run_record(const transport& link, sweep_observer& observer) : link_(link), observer_(observer) {}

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
                                        [](const auto& a, const auto& b) { return a.identity() < b.identity(); });
    return place != data.decode.end() && place->identity() == cell.identity() ? *place
                                                                              : *data.decode.insert(place, cell);
  }

  /// Gives a cell its row, as of its latest round.
  void finish(const decode_cell& cell) {
    row_of(cell) = cell;
    if (cell.status == cell_status::over_capacity && over_capacity_within(cell) == nullptr)
      over_capacity_.insert(std::ranges::upper_bound(over_capacity_, cell.identity(), {}, &decode_cell::identity),
                            cell);
  }

  /// The first finished cell that was over capacity and asked no more than this one, or null.
  const decode_cell* over_capacity_within(const decode_cell& cell) const {
    const auto found = std::ranges::find_if(over_capacity_, [&](const decode_cell& tried) {
      return tried.context <= cell.context && tried.concurrency <= cell.concurrency &&
             tried.request_rate <= cell.request_rate && tried.speed_up <= cell.speed_up &&
             tried.injected_tokens <= cell.injected_tokens && tried.mode == cell.mode;
    });
    return found == over_capacity_.end() ? nullptr : &*found;
  }

  prefill_point* point_of(std::int64_t context) {
    const auto point = std::ranges::find(data.prefill, context, &prefill_point::context);
    return point == data.prefill.end() ? nullptr : &*point;
  }

  void start_clock() { counted_until_ = link_.now(); }

  /// It adds to the time of a run that this one resumes.
  void update_elapsed() {
    const time_point now = link_.now();
    data.run.elapsed_seconds = data.run.elapsed_seconds.value_or(0) + to_seconds(now - counted_until_);
    counted_until_ = now;
  }

  /// The rows of an earlier run have been taken over. A file that does not say is from before the kernel's stamps.
  void inherit_timestamps(std::optional<timestamp_source> saved) {
    if (link_.timestamps()) data.run.timestamps = inherited_ = saved.value_or(timestamp_source::read);
  }

  void update_timestamps() {
    if (const auto source = link_.timestamps()) data.run.timestamps = std::min(*source, inherited_);
  }

 private:
  const transport& link_;
  sweep_observer& observer_;
  time_point counted_until_{};
  timestamp_source inherited_{timestamp_source::kernel};
  std::vector<decode_cell> over_capacity_;  ///< Sorted, and without those that follow from a smaller one.
};

}  // namespace speedmatrix::detail
