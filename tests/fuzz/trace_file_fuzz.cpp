// A trace is a printable error, or entries that refer only to earlier ones. It is the same when Windows has saved it.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/fuzz_input.hpp"
#include "support/trace_text.hpp"

namespace {

void require_a_sound_trace(const speedmatrix::request_trace& trace, const speedmatrix::trace_range& part) {
  using namespace speedmatrix;
  using wire_checks::require;
  int entry = 0;
  for (const trace_request& request : trace.requests) {
    require(request.time >= part.start && (!part.duration || request.time < part.start + *part.duration));
    require(request.shares_with < entry++ && request.content < std::ssize(trace.contents));
    require(request.shared_tokens >= 0 && request.shared_tokens <= request.prompt_tokens);
    require(!request.continues || request.conversation != trace_request::none);
    if (request.shares_with != trace_request::none)
      require(request.shared_tokens <= trace.requests[static_cast<std::size_t>(request.shares_with)].prompt_tokens);
  }
  for (const trace_wait& wait : trace.waits)
    require(wait.after >= 0 && wait.after < wait.request && wait.request < entry && wait.think_time >= nanoseconds{});
  for (const std::string& note : trace.notes) require(note == detail::printable(note));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace speedmatrix;
  using namespace std::chrono_literals;
  using wire_checks::require;
  const std::string bytes(wire_checks::as_text(data, size));
  for (const trace_range& part : {trace_range{}, trace_range{1s, 30s}}) {
    const auto trace = test_support::read_trace_text(bytes, part);
    if (!trace) {
      require(trace.error().message == detail::printable(trace.error().message));
      continue;
    }
    require_a_sound_trace(*trace, part);
    const std::string text = detail::decode_text(bytes).value();
    std::string saved(detail::utf8_bom);
    for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
    require(test_support::trace_of(saved, part) == *trace);
  }
  return 0;
}
