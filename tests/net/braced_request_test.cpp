#include <gmock/gmock.h>

#include <asio/co_spawn.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>

#include <filesystem>
#include <string>
#include <vector>

#include "speedmatrix/net/sse_client.hpp"
#include "support/socket_client.hpp"
#include "support/socket_server.hpp"

namespace speedmatrix::braced_request_test {

using namespace std::literals;
using namespace socket_tests;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

struct braced_request : testing::Test {
  socket_server server{echo};
  asio::io_context io;
  sse_client client{io.get_executor(), {.url = server.url()}};
  const std::string text = "too long to be stored inside a string";
  const std::vector<http_header> headers{{"X-Name", text}};

  auto is_the_post() const {
    return AllOf(StartsWith("POST /a "), HasSubstr("\r\nX-Name: " + text + "\r\n"), EndsWith("\r\n\r\n" + text));
  }

  asio::awaitable<std::vector<std::string>> send_from_a_coroutine() {
    std::vector<std::string> sent;
    auto not_yet_sent = client.async_stream({.target = "/"s + "later"}, nullptr, asio::use_awaitable);
    auto reply = co_await client.async_stream({}, nullptr, asio::use_awaitable);
    sent.push_back(reply->body);
    reply = co_await client.async_stream({.method = "POST", .target = "/a", .headers = headers, .body = text}, nullptr,
                                         asio::use_awaitable);
    sent.push_back(reply->body);
    reply = co_await client.async_stream({"POST", "/"s + "a", headers, http_body(text)}, {.total = 1h}, nullptr,
                                         asio::use_awaitable);
    sent.push_back(reply->body);
    reply =
        co_await client.async_stream({.method = "POST", .target = "/a", .headers = {{"X-Name", text}}, .body = text},
                                     {.total = 1h}, nullptr, nullptr, asio::use_awaitable);
    sent.push_back(reply->body);
    reply = co_await std::move(not_yet_sent);
    sent.push_back(reply->body);
    co_return sent;
  }
};

TEST_F(braced_request, is_safe_inside_a_co_await_expression) {
  auto sent = asio::co_spawn(io, send_from_a_coroutine(), asio::use_future);
  io.run();
  EXPECT_THAT(sent.get(), testing::ElementsAre(StartsWith("GET / "), is_the_post(), is_the_post(), is_the_post(),
                                               StartsWith("GET /later ")));
}

TEST_F(braced_request, takes_all_that_an_http_request_does) {
  std::vector<std::string> sent;
  const auto keep = [&](const result<http_response>& reply) { sent.push_back(reply->body); };
  const std::filesystem::path path = "/a";
  const http_request named{"POST", "/a", headers, text};
  client.async_stream({.method = "POST", .target = path, .headers = headers, .body = text}, nullptr, keep);
  client.async_stream({.method = "POST", .target = "/a", .headers = {headers[0]}, .body = {text}}, nullptr, keep);
  client.async_stream({"POST", "/a", {{.name = "X-Name", .value = text}}, {text.c_str()}}, nullptr, keep);
  client.async_stream({"POST", {"/abc", 2}, {headers.begin(), headers.end()}, named.body}, nullptr, keep);
  client.async_stream({"POST", "/a", {{"A", "1"}, {"X-Name", text}}, text}, nullptr, keep);
  client.async_stream({"POST", "/a", {{"A", "1"}, {"B", "2"}, {"C", "3"}, {"D", "4"}, {"X-Name", text}}, text}, nullptr,
                      keep);
  client.async_stream({named}, nullptr, keep);
  client.async_stream(named, nullptr, keep);
  io.run();
  EXPECT_THAT(sent, AllOf(testing::SizeIs(8), testing::Each(is_the_post())));
}

}  // namespace speedmatrix::braced_request_test
