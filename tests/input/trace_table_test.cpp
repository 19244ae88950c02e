#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/input/detail/trace_builder.hpp"
#include "support/trace_text.hpp"

namespace speedmatrix::trace_table_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::string as_utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

std::string rows_at(const std::vector<std::string>& times) {
  std::string text = "timestamp;input;output\n";
  for (const std::string& time : times) text += time + ";5;6\n";
  return text;
}

TEST(trace_table, azure_has_seven_decimals_or_none_and_perhaps_a_zone) {
  const request_trace trace = trace_of(
      "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2024-05-12 23:59:59.9799600,4808,10\r\n"
      "2024-05-13 00:00:00+00:00,7,8\r\n2024-05-13T02:00:01.5+02:00,9,0");
  EXPECT_EQ(trace.format, "Azure");
  EXPECT_THAT(trace.requests, ElementsAre(trace_request{0s, 4808, 10}, trace_request{20'040us, 7, 8},
                                          trace_request{1'520'040us, 9, 0}));
}

TEST(trace_table, a_burstgpt_turn_waits_for_the_one_before_and_what_its_reply_left_of_the_gap) {
  const request_trace trace = trace_of(
      "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
      "19440110.0,a,3.5,GPT-4,100,30,130,Conversation log\n19440112.0,,2,ChatGPT,0,0,0,API log\n"
      "19440130.0,a,4,GPT-4,200,30,230,Conversation log\n");
  EXPECT_EQ(trace.format, "BurstGPT");
  EXPECT_EQ(trace.requests[1], (trace_request{2s, 0, 0}));
  EXPECT_EQ(trace.requests[2],
            (trace_request{.time = 20s, .prompt_tokens = 200, .output_tokens = 30, .conversation = 0, .turn = 1}));
  EXPECT_THAT(trace.waits, ElementsAre(trace_wait{2, 0, 16'500ms}));
}

TEST(trace_table, however_it_was_saved_it_has_the_same_requests_and_digest) {
  const std::string clean = "time_s,input_tokens,output_tokens\n1.25,4808,10\n1203.5,12000,7\n";
  const request_trace expected = trace_of(clean);
  ASSERT_THAT(expected.requests, ElementsAre(trace_request{0s, 4808, 10}, trace_request{1'202'250ms, 12000, 7}));
  const std::string from_a_german_sheet =
      "\xEF\xBB\xBFsep=;\rCalls, last week\r;;\rTime (s);Prompt Tokens;Completion Tokens;\r1,25;4.808;10;\r;;;\r"
      "1.203,5;12.000;7;\rTotal;16.808;17;";
  for (const std::string& saved : std::vector<std::string>{
           as_utf16(clean), from_a_german_sheet, "ISL\tOSL\tarrivalTimeMs\n4808.0\t10\t1,250\n1.2e4\t7\t1,203,500\n",
           "note,time,in,out\n,(ms),tokens,tokens\n\"a, \"\"b\"\"\nc\", 1250 ,\"4,808\",10\n,1203500,12000,7\n",
           "t,input,output\n1203.5 s,12000,7\nt,input,output\n1250ms,4808,10\n",
           "created,prompt_len,output_len\n1700000000000,4808,10\n1700001202250,12000,7\n",
           "Date,Time,Input,Output\n31.01.2024,23:50:00,4808,10\n01.02.2024,00:10:02.25,12000,7\n",
           R"([{"time_s": 1.25, "usage": {"prompt_tokens": 4808, "completion_tokens": 10}},
               {"time_s": "1203.5", "usage": {"prompt_tokens": 12000, "completion_tokens": 7}}])"}) {
    EXPECT_EQ(trace_of(saved).requests, expected.requests) << saved;
    EXPECT_EQ(trace_of(saved).digest, expected.digest) << saved;
  }
  EXPECT_NE(trace_of(clean + "1204,1,1").digest, expected.digest);
}

TEST(trace_table, a_date_is_read_only_where_it_has_one_meaning) {
  EXPECT_THAT(seconds_of(trace_of(rows_at({"1/2/24 11:59:59 AM", "1/2/24 12:00:01 PM"}))), ElementsAre(0, 2));
  EXPECT_THAT(seconds_of(trace_of(rows_at({"12/01/2024 00:00:00", "13/01/2024 00:00:00"}))), ElementsAre(0, 86400));
  EXPECT_THAT(seconds_of(trace_of(rows_at({"Jan 31, 2024 23:59:59", "1 Feb 2024 00:00:00,5"}))), ElementsAre(0, 1.5));
  EXPECT_THAT(trace_of(rows_at({"11/16/2023 18:17"})).notes, Contains(HasSubstr("no seconds")));
  EXPECT_THAT(trace_refusal(rows_at({"01/02/2024 00:00:00", "02/02/2024 00:00:00"})), HasSubstr("day or the month"));
  EXPECT_THAT(trace_refusal(rows_at({"17:03.9"})), HasSubstr("use the original file"));
  EXPECT_THAT(trace_refusal(rows_at({"23:59:59", "00:00:01"})), HasSubstr("add the dates"));
  EXPECT_THAT(trace_refusal(rows_at({"2023-02-30 00:00:00"})), HasSubstr("is not a time"));
}

TEST(trace_table, a_refusal_names_the_file_the_line_and_the_cause) {
  const std::string header = "time_s,input,output\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"Calls\ntime,input,output\n5,1,1", R"(t: line 3 has "5" as its "time", which could be in seconds or )"
                                               "milliseconds: name the column time_s or time_ms"},
           {"timestamp,input_length,output_length\n5,1,1", "could be in seconds or milliseconds"},
           {header + "0,1,1\n1,n/a,1", R"(line 3 has "n/a" as its "input", which is not a number)"},
           {header + "0,-1,1", "not a whole number of tokens"},
           {header + "0,1.5,1", "not a whole number of tokens"},
           {header + "0,1", R"(line 2 has no "output")"},
           {header + "0,4,808,10", "line 2 has 4 cells under a header of 3"},
           {header + "0,1,\"1\n", "line 2 opens a quote"},
           {header + "0,1,1\n1e9,1,1", "line 3 is more than ten years"},
           {header + "0,1,1\n\xE9", "line 3 is not UTF-8"},
           {"time_s;input;output\n1.500;1;1\n1.200.000;1;1", R"(meaning of "1.500")"},
           {"time_s,input\n0,1", "line 1 does not name the reply's length"},
           {header, "no requests"},
           {"\n", "empty"},
           {"prompt,response\nWhy tides?,The moon.", "use --prompts"},
           {"\x1F\x8B\x08", "gzip -dc"},
           {"PAR1\x15\x04", "Parquet"}}) {
    EXPECT_THAT(trace_refusal(text), HasSubstr(message));
  }
}

TEST(trace_table, lines_are_whole_and_numbered_across_the_pieces_of_a_file) {
  std::string text = "time_s,input,output,note\r\n";
  for (int row = 0; row < 3; ++row) {
    text += "0,1,1,";
    text += std::string(32766 - text.size() % 32768, 'x') + "\r\n";  // In UTF-16, a piece ends between CR and LF.
  }
  EXPECT_THAT(trace_refusal(as_utf16(text + "x,1,1")), HasSubstr("line 5 has"));
  EXPECT_THAT(trace_refusal(' ' + text + "\xFF"), HasSubstr("line 5 is not UTF-8"));
}

TEST(trace_table, a_part_keeps_the_times_of_the_whole_file_in_any_order) {
  const std::string header = "time_s,input,output,session\n";
  const std::string newest_first = header + "130,4,1,a\n120,3,1,a\n110,2,1,a\n100,1,1,a\n";
  const request_trace part = trace_of(header + "100,1,1,a\n110,2,1,a\n120,3,1,a\n130,4,1,a\n", {10s, 20s});
  EXPECT_THAT(seconds_of(part), ElementsAre(10, 20));
  EXPECT_THAT(part.waits, ElementsAre(trace_wait{1, 0}));
  EXPECT_EQ(trace_of(newest_first, {10s, 20s}), part);
  EXPECT_EQ(trace_refusal(newest_first, {31s}), "t: it has no request from 31 s: its last is at 30 s");

  struct pipe_buffer : std::stringbuf {
    using std::stringbuf::stringbuf;
    pos_type seekoff(off_type /*by*/, std::ios::seekdir /*from*/, std::ios::openmode /*mode*/) override { return -1; }
  } buffer(newest_first);
  std::istream pipe(&buffer);
  EXPECT_THAT(refusal_of(read_trace(pipe, "t", {10s})), HasSubstr("not in order of time"));
}

TEST(trace_table, a_file_in_order_is_read_no_further_than_well_past_the_part) {
  detail::trace_builder trace(0s, 10s);
  int added = 0;
  for (; added < 200'000 && !trace.has_passed_the_part(); ++added)
    ASSERT_TRUE(trace.add({{std::chrono::seconds(added)}}));
  EXPECT_EQ(added, 100'010);
  EXPECT_EQ(std::move(trace).finish("t")->requests.size(), 10U);
}

}  // namespace speedmatrix::trace_table_test
