// The server's own tok/s is that of the window, or there is none.

#include <gmock/gmock.h>

#include "support/mock_server.hpp"

namespace speedmatrix::server_rate_test {

using namespace std::chrono_literals;
using namespace test_support;

/// An SGLang, whose counter leaves out the first token of each reply.
struct counting_server : mock_server {
  std::int64_t decoded{0};

  counting_server() {
    model["owned_by"] = "sglang";
    delta = [this](std::int64_t token) {
      decoded += token > 1 ? 1 : 0;
      return json{{"content", " w" + std::to_string(token)}};
    };
    routes["/metrics"] = [this](const served_request&, reply_writer& reply) {
      reply.send(200, "sglang:realtime_tokens_total{mode=\"decode\"} " + std::to_string(decoded) + '\n');
    };
  }

  decode_cell burst(int requests, int max_tokens) {
    plan p = small_plan();
    p.duration = 30s;
    p.sustained = false;
    p.burst = burst_plan{.requests = requests};
    p.max_tokens = max_tokens;
    return measure(p).decode.at(0);
  }
};

TEST(ServerRate, OfABurstIsRightOrNull) {
  for (const nanoseconds first_token : {20ms, 130ms, 2500ms}) {
    for (const int requests : {2, 5, 40}) {
      for (const int max_tokens : {4, 30, 100}) {
        counting_server server;
        server.first_token = first_token;
        const decode_cell cell = server.burst(requests, max_tokens);
        const double ours = cell.total_tokens_per_second.value();
        SCOPED_TRACE(testing::Message() << first_token.count() << " ns, " << requests << " × " << max_tokens);
        EXPECT_NEAR(cell.server_tokens_per_second.value_or(ours), ours, 0.03 * ours);
        EXPECT_TRUE(cell.server_tokens_per_second || cell.measured_seconds < 2.0);
      }
    }
  }
}

TEST(ServerRate, IsStillTheServersOwn) {
  counting_server server;
  server.delta = [&server, count = server.delta](std::int64_t token) {
    ++server.decoded;  // Another client gets as many.
    return count(token);
  };
  const decode_cell cell = server.burst(10, 100);
  EXPECT_NEAR(cell.server_tokens_per_second.value_or(0) / *cell.total_tokens_per_second, 2, 0.06);
}

}  // namespace speedmatrix::server_rate_test
