#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "speedmatrix/sweep/observer.hpp"

namespace speedmatrix::test_support {

/// Keeps every request that a sweep reports, by row.
struct request_collector : sweep_observer {
  struct reported_row {
    decode_cell cell;
    time_point window_start;
    std::vector<request_result> requests{};

    auto count(request_outcome outcome) const {
      return std::ranges::count(requests, outcome, &request_result::outcome);
    }
  };

  std::vector<reported_row> rows;

  void on_request(const request_result& request, const decode_cell& row, time_point window_start) override {
    if (request.id == 0) rows.push_back({row, window_start});
    rows.back().requests.push_back(request);
  }
};

}  // namespace speedmatrix::test_support
