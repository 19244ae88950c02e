#include <gmock/gmock.h>

#include "speedmatrix/input/model_config.hpp"

namespace speedmatrix::sparse_attention_test {

using testing::AllOf;
using testing::HasSubstr;

std::string dense_fields() { return R"("num_hidden_layers":3,"num_attention_heads":8,"head_dim":64)"; }

TEST(SparseAttention, IsRefusedWhereverItsConfigIsNested) {
  const std::string sparse = R"("sparse_attention_config":{"sparse_index_dim":128,"sparse_attention_freq":[0,1,1]})";
  for (const std::string& config :
       {'{' + dense_fields() + ',' + sparse + '}', R"({"text_config":{)" + dense_fields() + ',' + sparse + "}}",
        R"({"text_config":{)" + dense_fields() + "}," + sparse + '}'}) {
    const auto parsed = parse_model_config(config);
    ASSERT_FALSE(parsed) << config;
    EXPECT_THAT(parsed.error().message, AllOf(HasSubstr("a cache of its own"), HasSubstr("sparse_attention_config")));
  }
}

TEST(SparseAttention, WithoutAnIndexIsSizedAsDense) {
  for (const char* sparse : {"null", "{}", R"({"use_sparse_attention":false})", R"({"skip_threshold":0.01})"}) {
    const auto parsed = parse_model_config('{' + dense_fields() + R"(,"sparse_attention_config":)" + sparse + '}');
    ASSERT_TRUE(parsed) << sparse;
    EXPECT_EQ(parsed->geometry.attention_layers, 3);
  }
}

}  // namespace speedmatrix::sparse_attention_test
