// Each line is an event. Whatever shapes the earlier ones taught, it decodes as it does with nlohmann/json alone.

#include <algorithm>
#include <vector>

#include "support/fuzz_input.hpp"
#include "support/token_reference.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace speedmatrix::wire_checks;
  speedmatrix::token_decoder decoder;
  for (std::string_view rest = as_text(data, size); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const std::vector<char> exact(line.begin(), line.end());  // A read past its end is then seen.
    require(agrees_with_reference(decoder, {exact.data(), exact.size()}));
  }
  return 0;
}
