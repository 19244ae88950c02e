// Whatever is typed gives a value within its limits or a printable message, and a list read back is the same list.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "speedmatrix/input/quantities.hpp"

namespace {

template <class T, class Test>
void check(const speedmatrix::result<T>& parsed, Test holds) {
  const bool good = parsed ? holds(*parsed)
                           : parsed.error().message.starts_with('"') &&
                                 parsed.error().message == speedmatrix::detail::printable(parsed.error().message);
  if (!good) std::abort();
}

bool reads_back(const std::vector<std::int64_t>& contexts) {
  std::string text;
  for (const std::int64_t context : contexts)
    text += (context == speedmatrix::max_context ? "max" : std::to_string(context)) + ", ";
  return speedmatrix::parse_contexts(text).value() == contexts;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace speedmatrix;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  check(parse_token_count(text), [](std::int64_t tokens) { return tokens >= 0 && tokens <= std::int64_t{1} << 40; });
  check(parse_duration(text), [](nanoseconds span) { return span.count() >= 0 && span <= std::chrono::days(30); });
  check(parse_bytes(text), [](double bytes) { return bytes >= 0 && bytes <= 0x1p50; });
  check(parse_percent(text), [](double share) { return share >= 0 && share <= 1; });
  check(parse_fraction(text), [](double share) { return share > 0 && share <= 1; });
  check(parse_contexts(text), reads_back);
  check(parse_counts(text), [](const std::vector<int>& counts) { return counts.at(0) >= 1 && counts.size() <= 1024; });
  check(parse_rates(text), [](const std::vector<double>& rates) { return rates.at(0) > 0 && rates.back() <= 1e6; });
  check(parse_service_target(text), [](const service_target& target) {
    return detail::sets_a_limit(target) && target.share > 0 && target.share <= 1;
  });
  return 0;
}
