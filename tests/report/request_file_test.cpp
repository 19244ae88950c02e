#include "speedmatrix/report/request_file.hpp"
#include "speedmatrix/report/detail/request_lines.hpp"

#include <gmock/gmock.h>

#include <chrono>
#include <string>

namespace speedmatrix::request_file_test {

using namespace std::chrono_literals;

const decode_cell open_row{.context = 1024, .mode = "open_loop", .request_rate = 0.1};

TEST(RequestFile, ALineHasEveryKeyAndCountsTimeFromTheWindow) {
  const request_result request{.outcome = request_outcome::finished,
                               .stream = 0,
                               .conversation = 7,
                               .turn = 1,
                               .warmup = true,
                               .due = time_point(9s),
                               .sent = time_point(9500ms),
                               .first_token = time_point(9750ms),
                               .last_token = time_point(12s),
                               .ttft = 750ms,
                               .longest_gap = 12500us,
                               .prompt_tokens = 1020,
                               .max_tokens = 200,
                               .output_tokens = 200,
                               .window_tokens = 180,
                               .finish_reason = "length"};
  EXPECT_EQ(write_request(request, open_row, time_point(10s), false),
            R"({"mode":"open_loop","context":1024,"concurrency":null,"request_rate":0.1,"speed_up":null,)"
            R"("injected_tokens":null,"stream":0,"conversation":7,"turn":1,"round":null,"replica":null,"warmup":true,)"
            R"("injected":false,"due_s":-1.0,"sent_s":-0.5,"first_token_s":-0.25,"last_token_s":2.0,"ttft_ms":750.0,)"
            R"("longest_gap_ms":12.5,"prompt_tokens":1020,"cached_tokens":null,"max_tokens":200,"output_tokens":200,)"
            R"("window_tokens":180,"outcome":"finished","finish_reason":"length","error":null,"simulated":false})"
            "\n");
}

TEST(RequestFile, AnyErrorStaysOneLineOfJsonThatNamesItsRow) {
  const std::string line = write_request({.error = "two\nlines \" \xFF"}, open_row, {}, true);
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  EXPECT_EQ(detail::row_of_request_line(line)->cell.key(), open_row.key());
  for (const char* other : {"", "[]", "7", R"({"mode":"burst","context":1})", R"({"outcome":"failed"})"})
    EXPECT_FALSE(detail::row_of_request_line(other)) << other;
}

}  // namespace speedmatrix::request_file_test
