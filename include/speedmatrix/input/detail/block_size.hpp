#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "speedmatrix/core/detail/number_text.hpp"
#include "speedmatrix/input/detail/trace_builder.hpp"
#include "speedmatrix/input/detail/trace_record.hpp"

namespace speedmatrix::detail {

/// The size of a file's blocks. Tools write Mooncake's format with other sizes too, and don't say so.
class block_size {
 public:
  explicit block_size(int usual) : usual_(usual), tokens_(usual) {}

  /// Gives `request` the record's ids, less any that lie past its prompt's end.
  void read_ids(trace_record& record, recorded_request& request) {
    const std::span<const std::uint64_t> ids = record.block_ids();
    const int length = request.request.prompt_tokens;
    if (const int stated = record.count("block_size").value_or(0); stated > 0) {
      tokens_ = stated;
      settled_ = true;
    }
    if (!settled_ && ids.size() >= 4 && length > 0) settle(length, ids.size());
    if (length > 0 && ids.size() > blocks_in(length, tokens_)) has_surplus_ = true;
    request.block_ids = ids.first(std::min(ids.size(), blocks_in(length, tokens_)));
    request.block_tokens = tokens_;
  }

  void describe(trace_builder& trace) const {
    if (tokens_ != usual_)
      trace.add_note("The trace's blocks have " + counted(tokens_, "token") + ", not the usual " + grouped(usual_) +
                     '.');
    if (has_surplus_) {
      trace.add_note("Some requests of the trace have more hash_ids than their prompts have blocks of " +
                     counted(tokens_, "token") + R"(. If its blocks are smaller, add "block_size" to its first line.)");
    }
  }

 private:
  static std::size_t blocks_in(int length, int block) { return static_cast<std::size_t>((length + block - 1) / block); }

  /// Fewer ids may stand for the start of the prompt. More can only be of smaller blocks.
  void settle(int length, std::size_t ids) {
    settled_ = true;
    int size = usual_;
    while (size > 8 && blocks_in(length, size) < ids) size /= 2;
    if (ids <= blocks_in(length, size) && ids >= static_cast<std::size_t>(length / size)) tokens_ = size;
  }

  int usual_;
  int tokens_;
  bool settled_{false};
  bool has_surplus_{false};
};

}  // namespace speedmatrix::detail
