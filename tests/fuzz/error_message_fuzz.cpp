// Any body gives a message without throwing, JSON is read as nlohmann/json reads it and survives a round trip, and a
// server's words come back unchanged.

#include <string>

#include "speedmatrix/protocol/detail/error_message.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/protocol/detail/line_scan.hpp"
#include "support/fuzz_input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace speedmatrix::detail;
  using namespace speedmatrix::wire_checks;
  const std::string_view body = as_text(data, size);
  const std::string message = server_error_message(body);
  if (const auto value = parse_json(body)) {
    require(!message.empty() && parse_json(dump_json(*value)).value() == *value);
  } else {
    require(message.size() <= body.size());
  }
  if (const json_reading reading = read_json(body); !reading.fault) {
    require(reading.value == json::parse(body) && to_standard_json(body) == body);
  } else if (reading.fault->kind != json_fault_kind::zero_byte && reading.fault->kind != json_fault_kind::too_deep) {
    require(!json::accept(body));
  }
  const std::string words = 'x' + with_bad_utf8_replaced(body);
  require(server_error_message(R"({"error":{"message":)" + dump_json(words) + "}}") == words);
  return 0;
}
