#include "speedmatrix/input/trace_file.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "speedmatrix/core/detail/random.hpp"
#include "support/trace_text.hpp"

namespace speedmatrix::trace_file_test {

using namespace std::chrono_literals;
using namespace test_support;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr int none = trace_request::none;

std::string mooncake_line(int tokens, const nlohmann::json& ids) {
  return nlohmann::json{{"timestamp", 0}, {"input_length", tokens}, {"output_length", 1}, {"hash_ids", ids}}.dump() +
         '\n';
}

std::vector<std::pair<int, int>> shares_of(const request_trace& trace) {
  std::vector<std::pair<int, int>> shares;
  shares.reserve(trace.requests.size());
  for (const trace_request& request : trace.requests) shares.emplace_back(request.shares_with, request.shared_tokens);
  return shares;
}

constexpr const char* agent = R"({"block_size": 64, "hash_id_scope": "local", "requests": [
  {"t": 0, "in": 130, "out": 5, "hash_ids": [1, 2], "api_time": 2},
  {"t": 10, "type": "subagent", "requests": [
    {"t": 0, "in": 70, "out": 5, "hash_ids": [1], "think_time": 0},
    {"t": 30, "in": 200, "out": 0, "hash_ids": [1, 7, 8], "think_time": 3}]},
  {"t": 20, "in": 140, "out": 5, "hash_ids": [1, 2], "think_time": 4}]})";

TEST(trace_file, a_prompt_shares_with_the_first_that_had_its_last_known_block) {
  const request_trace trace =
      trace_of(mooncake_line(1100, {0, 1, 2}) + mooncake_line(1200, {0, 1, 3}) + mooncake_line(1200, {0, 1, 3}) +
               mooncake_line(600, {0, 2}) + mooncake_line(600, {1, 2}) + mooncake_line(1024, {1, 2}) +
               mooncake_line(1500, {1, 2, 9}));
  EXPECT_EQ(trace.format, "Mooncake");
  EXPECT_THAT(shares_of(trace), ElementsAre(Pair(none, 0), Pair(0, 1024), Pair(1, 1200), Pair(0, 512), Pair(none, 0),
                                            Pair(4, 600), Pair(5, 1024)));
}

TEST(trace_file, shared_tokens_are_those_of_a_set_of_all_prefixes) {
  detail::random_source random(1);
  std::set<std::vector<std::size_t>> seen;
  std::vector<int> expected;
  std::string text;
  for (int request = 0; request < 200; ++request) {
    std::vector<std::size_t> ids;
    expected.push_back(0);
    for (std::size_t left = 1 + random.below(8); left > 0; --left) {
      ids.push_back(random.below(2));
      if (!seen.insert(ids).second) expected.back() += 512;
    }
    text += mooncake_line(static_cast<int>(ids.size()) * 512, ids);
  }
  const request_trace trace = trace_of(text);
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(trace.requests.at(i).shared_tokens, expected[i]) << i;
}

TEST(trace_file, more_ids_than_blocks_of_512_show_smaller_blocks) {
  const request_trace trace = trace_of(mooncake_line(300, {1, 2, 3, 4, 5}) + mooncake_line(200, {1, 2, 8, 9}));
  EXPECT_EQ(trace.requests[1].shared_tokens, 128);
  EXPECT_THAT(trace.notes, Contains(HasSubstr("blocks have 64 tokens")));
}

TEST(trace_file, the_layout_of_json_changes_nothing) {
  const std::string first = mooncake_line(600, {0, 1});
  const request_trace expected = trace_of(first + mooncake_line(700, {0, 2}));
  const auto second = nlohmann::json::parse(mooncake_line(700, {0.0, "2"}));
  EXPECT_EQ(trace_of("// calls\n" + first + "\r\n" + second.dump(2)), expected);
  EXPECT_EQ(trace_of(nlohmann::json::array({nlohmann::json::parse(first), second}).dump(0)), expected);
  EXPECT_EQ(trace_of(nlohmann::json::parse(agent).dump(1)), trace_of(nlohmann::json::parse(agent).dump()));
}

TEST(trace_file, an_aiperf_session_adds_each_turn_to_its_history) {
  const request_trace trace = trace_of(R"(
{"session_id": "a", "timestamp": 10.5, "input_length": 600, "output_length": 20, "hash_ids": [1, 2]}
{"session_id": "a", "delay": 1500, "input_length": 50, "hash_ids": [1], "extra": {"hash_ids": [4]}}
{"timestamp": 20, "text_input": "Why tides?", "output_length": 3}
{"session_id": 7, "timestamp": 30, "messages": [{"role": "user", "content": "a"}], "tools": [{}]}
{"session_id": 7, "timestamp": 40, "payload": {"model": "m", "stream": false, "prompt": "b", "max_tokens": 9, "n": 1}})");
  EXPECT_THAT(seconds_of(trace), ElementsAre(0, 1.5, 0.0095, 0.0195, 0.0295));
  EXPECT_EQ(trace.requests[1], (trace_request{1500ms, 50, none, none, 0, 0, 1, 0, true}));
  EXPECT_TRUE(trace.requests[0].continues);
  EXPECT_EQ(trace.requests[4], (trace_request{29'500us, 1, 9, none, 0, 1, 1, 3, false}));
  EXPECT_THAT(trace.waits, ElementsAre(trace_wait{1, 0, 1500ms}, trace_wait{4, 3}));
  EXPECT_THAT(trace.contents,
              ElementsAre(trace_content{.fields = R"({"hash_ids":[4]})"}, trace_content{.text = "Why tides?"},
                          trace_content{{}, R"([{"content":"a","role":"user"}])", R"({"tools":[{}]})"},
                          trace_content{"b", "", R"({"n":1})"}));
  EXPECT_THAT(trace_of(R"({"input_length": 5})").notes, Contains(HasSubstr("no timestamps")));
}

TEST(trace_file, bailian_has_seconds_blocks_of_16_and_parents) {
  const request_trace trace = trace_of(R"(
{"chat_id":5,"parent_chat_id":-1,"timestamp":1.5,"input_length":40,"output_length":9,"turn":1,"hash_ids":[1,2,3]}
{"chat_id":6,"parent_chat_id":-1,"timestamp":2,"input_length":9,"output_length":9,"turn":1,"hash_ids":[4]}
{"chat_id":7,"parent_chat_id":5,"timestamp":61.5,"input_length":60,"output_length":8,"turn":2,"hash_ids":[1,2,5,6]})");
  EXPECT_EQ(trace.format, "Bailian");
  EXPECT_EQ(trace.requests[1].conversation, 1);
  EXPECT_EQ(trace.requests[2], (trace_request{60s, 60, 8, 0, 32, 0, 1}));
  EXPECT_THAT(trace.waits, ElementsAre(trace_wait{2, 0}));
}

TEST(trace_file, a_weka_sub_agent_has_its_own_clock_and_holds_its_parent) {
  const request_trace trace = trace_of(agent);
  EXPECT_THAT(trace.requests,
              ElementsAre(trace_request{0s, 130, 5, none, 0, 0, 0}, trace_request{10s, 70, 5, 0, 64, 1, 0},
                          trace_request{40s, 200, 0, 0, 64, 1, 1}, trace_request{20s, 140, 5, 0, 128, 0, 1}));
  EXPECT_THAT(trace.waits,
              ElementsAre(trace_wait{1, 0, 8s}, trace_wait{2, 1, 3s}, trace_wait{3, 0, 4s}, trace_wait{3, 2}));

  const request_trace part = trace_of(agent, {5s, 20s});
  EXPECT_THAT(shares_of(part), ElementsAre(Pair(none, 0), Pair(0, 64)));
  EXPECT_TRUE(part.waits.empty());
}

TEST(trace_file, the_files_of_a_folder_start_together_and_share_only_global_ids) {
  const auto folder_of = [](const std::vector<std::pair<std::string, std::string>>& files) -> result<request_trace> {
    trace_folder folder("f");
    for (const auto& [name, bytes] : files) {
      std::istringstream input(bytes);
      if (const result<void> added = folder.add(input, name); !added) return added.error();
    }
    return std::move(folder).finish();
  };
  const auto local = folder_of(
      {{".DS_Store", "\xFF"}, {"README", agent}, {"a.json", agent}, {"b.JSON", agent}, {"c.json", R"({"n": 2})"}});
  EXPECT_THAT(seconds_of(*local), ElementsAre(0, 10, 40, 20, 0, 10, 40, 20));
  EXPECT_EQ(local->requests[4].shares_with, none);
  EXPECT_EQ(local->requests[7], (trace_request{20s, 140, 5, 4, 128, 2, 1}));
  EXPECT_THAT(local->notes, ElementsAre(HasSubstr("README, c.json")));

  std::string global = agent;
  global.replace(global.find("local"), 5, "global");
  EXPECT_EQ(folder_of({{"a.json", global}, {"b.json", global}})->requests[4].shared_tokens, 128);
  EXPECT_THAT(refusal_of(folder_of({{"a.json", agent}, {"b.json", global.substr(0, 99)}})),
              HasSubstr("f/b.json: line 2"));
}

TEST(trace_file, the_rows_of_request_records_follow_each_other) {
  const request_trace trace = trace_of(R"(
{"mode":"prefill","context":99,"due_s":0,"prompt_tokens":99,"output_tokens":1,"outcome":"finished"}
{"mode":"open_loop","context":99,"request_rate":1,"due_s":-2,"last_token_s":1,"prompt_tokens":98,"output_tokens":7}
{"mode":"open_loop","context":99,"request_rate":1,"due_s":0.5,"max_tokens":8,"outcome":"unanswered"}
{"mode":"open_loop","context":99,"request_rate":2,"due_s":-1,"max_tokens":8,"outcome":"skipped"})");
  EXPECT_THAT(trace.requests,
              ElementsAre(trace_request{0s, 98, 7}, trace_request{2500ms, 99, 8}, trace_request{4s, 0, 0}));
  EXPECT_THAT(trace.notes, Contains(HasSubstr("2 rows are replayed one after another, from 0 s, 4 s")));
}

TEST(trace_file, a_bad_record_is_refused_with_its_line) {
  const std::string good = mooncake_line(5, {1, 2});
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {good + good.substr(0, 30) + '\n' + good, "t: line 2 is not valid JSON: it ends too soon"},
           {good + R"({"timestamp": 1})", R"(line 2 has no "input_length")"},
           {good + R"({"input_length": 1})", R"(line 2 has no "timestamp")"},
           {mooncake_line(-5, {1, 2}), R"(line 1 has -5 as its "input_length")"},
           {mooncake_line(5, 7), R"("hash_ids" is not a list)"},
           {mooncake_line(5, {1, nullptr}), R"("hash_ids" is not a list)"},
           {R"({"input_length": 5, "hash_ids": [01]})", "is not valid JSON"},
           {R"({"input_length": 5, "extra": )" + std::string(200, '['), "nests deeper"},
           {R"({"timestamp": 0, "messages": ["a"]})", "list of messages"},
           {R"({"block_size": 64, "requests": [{"t": 0, "out": 1}]})", R"(entry 1 that has no "in")"},
           {R"({"ts": 0, "prompt_tokens": 5})", "does not name the reply's length"},
           {R"({"messages": [{"role": "user", "content": "a"}]})", "use --prompts"},
           {R"([{"instruction": "a", "input": "", "output": "b"}])", "use --prompts"}}) {
    EXPECT_THAT(trace_refusal(text), HasSubstr(message));
  }
}

TEST(TraceFile, ReadsLogsThatOnlyLookLikeMooncakes) {
  const auto log = [](const std::string& members) {
    const auto line = [&](int second) { return R"({"timestamp":170672502)" + std::to_string(second) + members + '}'; };
    return trace_of(R"({"requests":[)" + line(0) + ',' + line(2) + "]}").requests.at(1);
  };
  const trace_request expected{2s, 512, 10};
  EXPECT_EQ(log(R"(,"input_length":512,"output_length":10)"), expected);
  EXPECT_EQ(log(R"(,"messages":[{"role":"user"}],"usage":{"prompt_tokens":512,"completion_tokens":10})"), expected);
  EXPECT_EQ(log(R"(,"usage":{"input_tokens":12,"cache_read_input_tokens":400,"cache_creation_input_tokens":100,
      "output_tokens":10})"),
            expected);
  EXPECT_THAT(trace_of(R"({"timestamp":1.5,"input_length":9,"output_length":9})").notes, Contains(HasSubstr("time_s")));
}

}  // namespace speedmatrix::trace_file_test
