// What the client puts on the wire.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "speedmatrix/core/version.hpp"
#include "support/socket_client.hpp"
#include "support/socket_server.hpp"

namespace speedmatrix::request_test {

using namespace std::literals;
using namespace socket_tests;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(request, a_post_has_its_key_type_and_length) {
  const socket_server server(echo);
  EXPECT_EQ(fetched({.url = server.url() + "/a/?k=1", .api_key = "sk-1\n"},
                    {.method = "POST", .target = "/b?c=d e", .body = "{}"s})
                .text(),
            "POST /a/b?c=d%20e&k=1 HTTP/1.1\r\nHost: " + server.url() +
                "\r\nAccept: */*\r\nContent-Type: application/json\r\nContent-Length: 2\r\nUser-Agent: speedmatrix/" +
                std::string(version) + "\r\nAccept-Encoding: identity\r\nAuthorization: Bearer sk-1\r\n\r\n{}");
}

TEST(request, the_default_target_is_the_url_itself) {
  const socket_server server(echo);
  EXPECT_THAT(fetched({.url = server.url()}).text(),
              AllOf(StartsWith("GET / HTTP"), Not(HasSubstr("Content-")), Not(HasSubstr("Authorization"))));
  EXPECT_THAT(fetched({.url = server.url() + "/feed/"}).text(), StartsWith("GET /feed/ HTTP"));
}

TEST(request, later_headers_replace_earlier_ones) {
  const socket_server server(echo);
  EXPECT_THAT(fetched({.url = server.url(),
                       .api_key = "lost",
                       .headers = {{"authorization", "Own 1"}, {"X-A", "lost"}, {"HOST", "front"}}},
                      {.headers = {{"x-a", "2"}}})
                  .text(),
              AllOf(HasSubstr("authorization: Own 1\r\n"), HasSubstr("x-a: 2\r\n"), HasSubstr("HOST: front\r\n"),
                    Not(HasSubstr("lost")), Not(HasSubstr("Host"))));
}

TEST(request, credentials_in_the_url_go_as_basic_authorization) {
  const socket_server server(echo);
  EXPECT_THAT(fetched({.url = "Aladdin:open%20sesame@" + server.url(), .api_key = "lost"}).text(),
              AllOf(HasSubstr("Authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==\r\n"), Not(HasSubstr("lost"))));
}

TEST(request, nothing_can_add_a_header_or_a_request) {
  const socket_server server(echo);
  const auto expect_refused = [](const heard_reply& heard) {
    EXPECT_EQ(heard.failure(), error_kind::bad_input);
    EXPECT_THAT(heard.text(), Not(HasSubstr("secret")));
  };
  for (const http_header& header : {http_header{"A", "secret\r\nB: 1"},
                                    {"A", "secret\n"},
                                    {"A", "secret\0"s},
                                    {"Bearer secret", ""},
                                    {"A\r\nB", "1"},
                                    {"", "secret"},
                                    {"content-length", "1"}}) {
    expect_refused(fetched({.url = server.url(), .headers = {header}}));
    expect_refused(fetched({.url = server.url()}, {.headers = {header}}));
  }
  expect_refused(fetched({.url = server.url(), .api_key = "secret\r\nB: 1"}));
  expect_refused(fetched({.url = server.url()}, {.method = "GET / HTTP/1.1\r\n"}));
  EXPECT_EQ(server.accepted(), 0);
  EXPECT_THAT(fetched({.url = server.url()}, {.target = "/a\r\nB: 1"}).text(), StartsWith("GET /a%0D%0AB:%201 HTTP"));
}

TEST(request, a_large_body_of_many_pieces_arrives_whole) {
  auto text = std::make_shared<std::string>();
  for (int i = 0; text->size() < 300'000; ++i) *text += std::to_string(i);
  http_request request{.method = "POST"};
  for (std::size_t piece = 0; piece < 60; ++piece)
    request.body.append(text, piece, piece % 3 == 0 ? 0 : std::string::npos);
  const socket_server server(echo);
  EXPECT_TRUE(fetched({.url = server.url()}, request).text().ends_with("\r\n\r\n" + request.body.joined()));
}

}  // namespace speedmatrix::request_test
