#include "speedmatrix/net/detail/url.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "speedmatrix/net/detail/api_routes.hpp"

namespace speedmatrix::url_test {

using detail::parse_url;
using detail::url;
using testing::HasSubstr;
using testing::Not;
using text_pair = std::pair<const char*, const char*>;

TEST(url, has_all_its_parts) {
  EXPECT_EQ(*parse_url("HTTPS://ann:p%2Fa:s@s@Example.COM:8443/a b/é%20?x=1&y=a@b#top"),
            (url{true, "example.com", 8443, "/a%20b/%C3%A9%20", "x=1&y=a@b", "ann", "p/a:s@s"}));
}

TEST(url, is_read_as_people_type_it) {
  for (const auto& [typed, origin] : {text_pair{" localhost:8000/ \r\n", "http://localhost:8000"},
                                      {":8000", "http://localhost:8000"},
                                      {"gpu_box", "http://gpu_box"},
                                      {"10.0.0.5", "http://10.0.0.5"},
                                      {"box.local", "http://box.local"},
                                      {"api.example.com/v1", "https://api.example.com"},
                                      {"api.example.com:8000", "http://api.example.com:8000"},
                                      {"http://api.example.com:/", "http://api.example.com"},
                                      {"box:443", "https://box"},
                                      {"http://box:443", "http://box:443"},
                                      {"[::1]:8000", "http://[::1]:8000"},
                                      {"[::1]", "http://[::1]"},
                                      {"[FE80::1%25eth0]:1", "http://[fe80::1%eth0]:1"},
                                      {"[fe80::1%25250]", "http://[fe80::1%25250]"},
                                      {"ann:pw@box:1?next=http://x", "http://box:1"},
                                      {"box/@team/v1", "http://box"}}) {
    const auto parsed = parse_url(typed);
    ASSERT_TRUE(parsed) << typed << ": " << parsed.error().message;
    EXPECT_EQ(parsed->origin(), origin);
  }
}

TEST(url, a_bad_one_is_explained_and_not_quoted) {
  for (const auto& [typed, cause] : {text_pair{" ", "is empty"},
                                     {"ftp://secret", "http:// or https://"},
                                     {"http:/secret", "http:// or https://"},
                                     {"https//secret", "http:// or https://"},
                                     {"http://", "no host"},
                                     {"http://ann:secret@", "no host"},
                                     {"ann:secret", "bad port"},
                                     {"box:0", "bad port"},
                                     {"box:65536", "bad port"},
                                     {"box:-1", "bad port"},
                                     {"8000", "localhost:8000"},
                                     {"1.2.3.999", "bad host"},
                                     {"my secret", "bad host"},
                                     {"::1:8000", "brackets"},
                                     {"[::1", "brackets"},
                                     {"a:8000,b:8000", "--replicas"},
                                     {"[secret]", "bad IPv6"},
                                     {"box/secret\r\nX: 1", "line break"},
                                     {"ann:12/secret@box", "%2F"},
                                     {"ann:12#secret@box", "%23"}}) {
    const auto parsed = parse_url(typed);
    ASSERT_FALSE(parsed) << typed;
    EXPECT_EQ(parsed.error().kind, error_kind::bad_input);
    EXPECT_THAT(parsed.error().message, testing::AllOf(HasSubstr(cause), Not(HasSubstr("secret")))) << typed;
  }
}

TEST(url, knows_this_machine) {
  for (const char* here : {"localhost", "LOCALHOST.", "a.localhost", "127.0.0.1", "127.8.9.1", "[::1]", "0.0.0.0",
                           "[::]", "[::ffff:127.0.0.1]"})
    EXPECT_TRUE(parse_url(here)->is_loopback()) << here;
  for (const char* away : {"localhost.example.com", "127.0.0.1.example.com", "10.0.0.1", "[2001:db8::1]"})
    EXPECT_FALSE(parse_url(away)->is_loopback()) << away;
}

TEST(api_routes, every_spelling_of_a_server_gives_the_same_routes) {
  for (const std::string prefix : {"", "/team/video"}) {
    for (const char* end : {"", "/", "/v1", "/v1//", "/v1/chat/completions", "/v1/completions/", "/v1/models"}) {
      const detail::api_routes routes(prefix + end);
      EXPECT_EQ(routes.path_of("/v1/models"), prefix + "/v1/models") << end;
      EXPECT_EQ(routes.path_of("/metrics"), prefix + "/metrics") << end;
      EXPECT_EQ(routes.root(), prefix);
    }
  }
}

TEST(api_routes, the_base_need_not_end_in_v1) {
  for (const auto& [typed, models] : {text_pair{"/chat/completions", "/models"},
                                      {"/deployments/a/chat/completions", "/deployments/a/models"},
                                      {"/api/paas/v4", "/api/paas/v4/models"},
                                      {"/openai/deployments/gpt/", "/openai/deployments/gpt/models"},
                                      {"/team/openai/deployments/gpt", "/team/openai/deployments/gpt/models"},
                                      {"/v1beta/openai/", "/v1beta/openai/models"},
                                      {"/openai", "/openai/v1/models"},
                                      {"/v100-box", "/v100-box/v1/models"}}) {
    EXPECT_EQ(detail::api_routes(typed).path_of("/v1/models"), models);
  }
}

}  // namespace speedmatrix::url_test
