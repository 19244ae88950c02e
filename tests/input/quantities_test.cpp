#include "speedmatrix/input/quantities.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "support/refusal.hpp"

namespace speedmatrix::quantities_test {

using namespace std::chrono_literals;
using test_support::refusal_of;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

TEST(quantities, token_counts_work_as_typed) {
  for (const char* text : {"8192", "8K", "8k", " 8 K ", "8\u00A0K", "8,192", "8_192", "8.0k"})
    EXPECT_EQ(parse_token_count(text).value(), 8192) << text;
  EXPECT_EQ(parse_token_count("1M").value(), 1048576);
  EXPECT_EQ(parse_token_count("1.5k").value(), 1536);
  EXPECT_EQ(parse_token_count("0.1k").value(), 102);
  EXPECT_EQ(parse_token_count("2,830,000").value(), 2830000);
  EXPECT_EQ(parse_token_count("0").value(), 0);
}

TEST(quantities, what_is_no_number_is_refused_by_name) {
  for (const std::string text : {"", "nan", "inf", "-1", "1e999", "99999999999999999999", "0x10", "8x", "1,5", "."}) {
    const auto names_it = StartsWith('"' + text + "\" ");
    EXPECT_THAT(refusal_of(parse_token_count(text)), names_it);
    EXPECT_THAT(refusal_of(parse_count(text)), names_it);
    EXPECT_THAT(refusal_of(parse_duration(text)), names_it);
    EXPECT_THAT(refusal_of(parse_bytes(text)), names_it);
    EXPECT_THAT(refusal_of(parse_percent(text)), names_it);
    EXPECT_THAT(refusal_of(parse_fraction(text)), names_it);
  }
  EXPECT_FALSE(parse_token_count("8.000"));
  EXPECT_FALSE(parse_count("1.000"));
}

TEST(quantities, a_refusal_is_short_and_cannot_steer_a_terminal) {
  const std::string message = refusal_of(parse_duration("\x1b[2J" + std::string(5000, 'x')));
  EXPECT_LT(message.size(), 200U);
  EXPECT_THAT(message, testing::Not(HasSubstr("\x1b")));
}

TEST(quantities, lists_work_as_typed) {
  for (const char* text : {"8K, 16k,max", "8192,16384,MAX,", "8k 16k max", " 8 K ,, 16 K; max "})
    EXPECT_THAT(parse_contexts(text).value(), ElementsAre(8192, 16384, max_context)) << text;
  EXPECT_THAT(parse_counts("1,128, 64").value(), ElementsAre(1, 128, 64));
  EXPECT_THAT(parse_rates("0.5,1, 2/s,.25").value(), ElementsAre(0.5, 1, 2, 0.25));
}

TEST(quantities, a_comma_that_may_group_thousands_is_refused_in_a_list) {
  EXPECT_EQ(refusal_of(parse_contexts("4k,8,192")),
            "\"8,192\" could be one number or two: write 8192 for one, or \"8, 192\" for two");
  for (const char* text : {"32,768", "128,000", "131,072", "262,144", "1,048,576"})
    EXPECT_FALSE(parse_contexts(text)) << text;
  EXPECT_FALSE(parse_counts("1,024"));
  EXPECT_FALSE(parse_rates("10,000"));
  EXPECT_THAT(parse_contexts("8, 192").value(), ElementsAre(8, 192));
  EXPECT_THAT(parse_contexts("0,128,256,512,1024").value(), ElementsAre(0, 128, 256, 512, 1024));
  EXPECT_THAT(parse_contexts("64,96,128,160").value(), ElementsAre(64, 96, 128, 160));
}

TEST(quantities, a_list_names_its_bad_entry) {
  EXPECT_THAT(refusal_of(parse_counts("1,0,4")), StartsWith("\"0\" "));
  EXPECT_THAT(refusal_of(parse_counts("1,2.5")), StartsWith("\"2.5\" "));
  EXPECT_THAT(refusal_of(parse_rates("0,5")), StartsWith("\"0\" "));
  EXPECT_THAT(refusal_of(parse_contexts("8k,-1")), StartsWith("\"-1\" "));
  EXPECT_THAT(refusal_of(parse_contexts(" , ")), HasSubstr("empty list"));
}

TEST(quantities, a_list_has_up_to_1024_entries) {
  std::string list;
  for (int i = 0; i < 1024; ++i) list += "1,";
  EXPECT_EQ(parse_counts(list).value().size(), 1024U);
  EXPECT_THAT(refusal_of(parse_counts(list + "1")), HasSubstr("more than 1,024"));
}

TEST(quantities, durations) {
  EXPECT_EQ(parse_duration("30").value(), 30s);
  EXPECT_EQ(parse_duration("0.1").value(), 100ms);
  EXPECT_EQ(parse_duration("500 ms").value(), 500ms);
  EXPECT_EQ(parse_duration("5m").value(), 5min);
  EXPECT_EQ(parse_duration("1.5H").value(), 90min);
  EXPECT_EQ(parse_duration("0").value(), 0s);
  EXPECT_THAT(refusal_of(parse_duration("721h")), HasSubstr("30 days"));
}

TEST(quantities, sizes) {
  EXPECT_EQ(parse_bytes("96GiB").value(), 96 * 0x1p30);
  EXPECT_EQ(parse_bytes("96g").value(), 96 * 0x1p30);
  EXPECT_EQ(parse_bytes("96 GB").value(), 96e9);
  EXPECT_EQ(parse_bytes("97,887 MiB").value(), 97887 * 0x1p20);
  EXPECT_EQ(parse_bytes("16060522496").value(), 16060522496.0);
  EXPECT_THAT(refusal_of(parse_bytes("96")), HasSubstr("needs a unit"));
}

TEST(quantities, percentages_and_fractions) {
  EXPECT_EQ(parse_percent("1%").value(), 0.01);
  EXPECT_EQ(parse_percent("1").value(), 0.01);
  EXPECT_FALSE(parse_percent("101"));
  EXPECT_EQ(parse_fraction("0.78").value(), 0.78);
  EXPECT_EQ(parse_fraction("78 %").value(), 0.78);
  EXPECT_FALSE(parse_fraction("78"));
  EXPECT_FALSE(parse_fraction("0"));
}

TEST(quantities, service_targets) {
  EXPECT_EQ(parse_service_target("ttft=2s,tps=20,share=95%").value(), (service_target{2s, 20, 0.95}));
  EXPECT_EQ(parse_service_target(" TTFT = 500 ms, ").value(), (service_target{.ttft = 500ms}));
  EXPECT_EQ(parse_service_target("share=0.5;tps=7.5").value(), (service_target{{}, 7.5, 0.5}));
  EXPECT_THAT(refusal_of(parse_service_target("share=95%")), HasSubstr("sets no limit"));
  EXPECT_THAT(refusal_of(parse_service_target("itl=5")), StartsWith("\"itl\" "));
  EXPECT_EQ(parse_service_target("tpot=50ms,gap=0.5,e2e=120").value(),
            (service_target{.tpot = 50ms, .gap = 500ms, .e2e = 120s}));
  for (const char* text : {"tpot=50", "tpot=12.5", "gap=200", "e2e=5000"})
    EXPECT_THAT(refusal_of(parse_service_target(text)), HasSubstr("needs a unit"));
  EXPECT_THAT(refusal_of(parse_service_target("tps=1,tps=2")), HasSubstr("twice"));
  EXPECT_THAT(refusal_of(parse_service_target("ttft=500")), HasSubstr("needs a unit"));
  for (const char* text : {"", "ttft", "ttft=", "ttft=0", "tps=0", "tps=nan", "tps=5,share=101%"})
    EXPECT_FALSE(parse_service_target(text)) << text;
}

}  // namespace speedmatrix::quantities_test
