// net/ and the loopback server as released in 0.1.0. Never edited: see api_0_1_0_test.cpp.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/io_context.hpp>
#include <asio/use_future.hpp>
#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/net/live_transport.hpp"
#include "speedmatrix/net/server_options.hpp"
#include "speedmatrix/net/sse_client.hpp"
#include "speedmatrix/net/time_limits.hpp"
#include "speedmatrix/sim/loopback_server.hpp"

namespace speedmatrix::released_net_test {

using namespace std::chrono_literals;

/// Server and client share one thread.
struct ReleasedNet : testing::Test, reply_handler {
  /// Sends two headers back as events. On /stall it then falls silent.
  static void answer(const served_request& request, const reply_handle& reply) {
    reply->open_events();
    reply->write_event("[" + std::string(request.header("authorization")) + "]");
    reply->write_event("[" + std::string(request.header("x-id")) + "]");
    if (request.path() != "/stall") reply->end();
  }

  void on_event(const sse_event& event, time_point /*at*/) override { events += event.data; }
  void on_end(result<http_response> reply, time_point /*at*/) override { outcome = std::move(reply); }

  result<http_response> await_outcome() {
    while (!outcome && context.run_one_for(2min) > 0) {
    }
    return std::exchange(outcome, std::nullopt).value();
  }

  asio::io_context context;
  loopback_server server{context.get_executor()};
  std::string url = server.listen(answer).value();
  std::string events;
  std::optional<result<http_response>> outcome;
};

TEST_F(ReleasedNet, Options) {
  for (const server_options& options :
       {server_options{"a", "b", {{"c", "d"}}, "e", true, 1s}, server_options{.url = "a",
                                                                              .api_key = "b",
                                                                              .headers = {{"c", "d"}},
                                                                              .ca_file = "e",
                                                                              .insecure = true,
                                                                              .connect_timeout = 1s}}) {
    EXPECT_EQ(options.url + options.api_key + options.headers.at(0).name + options.ca_file, "abce");
    EXPECT_TRUE(options.insecure && options.connect_timeout == 1s);
  }
  for (const time_limits& limits :
       {time_limits{1s, 2s, 3s}, time_limits{.first_event = 1s, .silence = 2s, .total = 3s}}) {
    EXPECT_TRUE(limits.first_event == 1s && limits.silence == 2s && limits.total == 3s);
  }
}

TEST_F(ReleasedNet, AClientStreamsToACallbackAndToAFuture) {
  const sse_client::executor_type executor = context.get_executor();
  sse_client client(executor, {.url = url, .api_key = "made-up-key", .headers = {{"X-Id", "7"}}});
  EXPECT_TRUE(client.get_executor() == executor);
  const sse_client::event_callback listen = [this](const sse_event& event, time_point at) { on_event(event, at); };
  client.async_stream({}, listen, [this](result<http_response> reply) { outcome = std::move(reply); });
  EXPECT_EQ(await_outcome()->status, 200);
  EXPECT_EQ(events, "[Bearer made-up-key][7]");

  std::future<result<http_response>> later =
      client.async_stream({.target = "/again"}, {.total = 2min}, listen, asio::use_future);
  while (later.wait_for(0s) != std::future_status::ready) ASSERT_GT(context.run_one_for(2min), 0);
  EXPECT_TRUE(later.get()->ok());
}

TEST_F(ReleasedNet, AStreamTimesOutOrIsCancelled) {
  sse_client client(context.get_executor(), {.url = url});
  const auto done = [this](result<http_response> reply) { outcome = std::move(reply); };
  const auto ignore = [](const sse_event&, time_point) {};
  client.async_stream({.target = "/stall"}, time_limits{.silence = 10ms}, ignore, done);
  EXPECT_EQ(await_outcome().error().kind, error_kind::timed_out);

  client.async_stream({.target = "/stall"}, [&](const sse_event&, time_point) { client.cancel(); }, done);
  EXPECT_EQ(await_outcome().error().kind, error_kind::cancelled);

  asio::cancellation_signal signal;
  client.async_stream({.target = "/stall"}, ignore, asio::bind_cancellation_slot(signal.slot(), done));
  signal.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(await_outcome().error().kind, error_kind::cancelled);
}

TEST_F(ReleasedNet, ALiveTransportReachesTheServerUntilItCloses) {
  url = server.listen(answer, 0).value();
  const std::unique_ptr<transport> link =
      make_live_transport(context.get_executor(), {.url = url, .api_key = "made-up-key"}).value();
  EXPECT_EQ(link->address(), url);
  EXPECT_THAT(link->redact("a made-up-key"), testing::Not(testing::HasSubstr("made-up-key")));
  link->open_connections(1, [&] { link->start({.target = "/v1/models"}, *this); });
  EXPECT_EQ(await_outcome()->status, 200);
  EXPECT_EQ(events, "[Bearer made-up-key][]");

  events.clear();
  link->start({.target = "/stall"}, *this);
  while (events.empty()) ASSERT_GT(context.run_one_for(2min), 0);
  event_loop& loop = server;
  loop.cancel_timer(server.call_at(server.now(), [] { ADD_FAILURE(); }));
  loop.call_at(loop.now(), [this] { server.close(); });
  EXPECT_EQ(await_outcome().error().kind, error_kind::broken);
}

}  // namespace speedmatrix::released_net_test
