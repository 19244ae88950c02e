#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <string>

#include "report/sample_results.hpp"

namespace speedmatrix::replica_pages_test {

using namespace sample_results;
using namespace testing;

sweep_result two_replicas() { return read_result(data_text("replicas.json")).value(); }

TEST(ReplicasFile, LosesNoValueOnTheWayInAndOut) {
  const nlohmann::json given = nlohmann::json::parse(data_text("replicas.json")).flatten();
  const nlohmann::json kept = nlohmann::json::parse(write_result(two_replicas())).flatten();
  for (const auto& item : given.items())
    EXPECT_EQ(kept.value(item.key(), nlohmann::json()), item.value()) << item.key();
}

TEST(ReplicaPages, EachFormatShowsTheParts) {
  const sweep_result measured = two_replicas();
  EXPECT_THAT(drawn(measured), ContainsRegex(R"(1K × 4 .*b.?:8000 +\| +180\.0 \| +91\.0 \| +56 ms \| +5 \| +1 \|)"));
  EXPECT_THAT(drawn(measured, "summary"), HasSubstr("212 + 180 at 1K × 4"));
  EXPECT_THAT(drawn(measured, "text"), HasSubstr("stopped answering (http://b:8000)"));
  EXPECT_THAT(drawn(measured, "csv"), HasSubstr(",212.5 180"));
  for (const char* format : {"text", "html"}) EXPECT_THAT(drawn(measured, format), HasSubstr("212.5")) << format;
  EXPECT_THAT(drawn(rich_result()), Not(HasSubstr("eplica")));
}

TEST(ReplicaPages, AFileThatNamesTooFewAddressesIsStillDrawn) {
  sweep_result measured = two_replicas();
  measured.run.replicas = {"<b>"};
  EXPECT_THAT(drawn(measured, "html"), AllOf(HasSubstr("replica 1"), HasSubstr("&lt;b&gt;</")));
}

}  // namespace speedmatrix::replica_pages_test
