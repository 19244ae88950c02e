#pragma once

#include <optional>

namespace speedmatrix::detail {

/// What a probe has shown of how a server counts and streams. In a cell, no reply may finish to show it.
struct counting_style {
  std::optional<double> tokens_per_event{};  ///< Of streamed text, for replies without a running count.
  double bytes_per_event{0};                 ///< These two describe the reply that it was measured on; 0 if none.
  int events{0};

  bool miscounts{false};           ///< Its counts were shown to be wrong, so they are not used.
  bool hides_reasoning{false};     ///< It makes tokens before the first that it streams.
  bool reasons_in_content{false};  ///< What it reports as reasoning comes as plain content, as between think tags.
  bool text_is_whole{true};        ///< A user of the scheduler need not pass on the events' text.
};

}  // namespace speedmatrix::detail
