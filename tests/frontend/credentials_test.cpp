#include "frontend/cli/credentials.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <vector>

#include "speedmatrix/core/detail/random.hpp"
#include "speedmatrix/core/detail/text.hpp"

namespace speedmatrix::frontend::credentials_test {

using testing::HasSubstr;
using testing::Not;

/// Each command has the secret "s3cr3t", and something harmless with 8000 in it after that.
void expect_only_the_secret_masked(std::initializer_list<const char*> commands) {
  for (const char* command : commands) {
    EXPECT_THAT(without_credentials(command), testing::AllOf(Not(HasSubstr("s3cr3t")), HasSubstr("8000"))) << command;
  }
}

TEST(credentials, json_stays_json) {
  EXPECT_EQ(without_credentials(R"(["serve","--api-key","a b", "c","--port","1"])"),
            R"(["serve","--api-key","<redacted>", "<redacted>","--port","1"])");
  EXPECT_EQ(without_credentials(R"({"Env": ["HF_TOKEN=a b"], "api_key": "a\"b", "port": 1})"),
            R"({"Env": ["HF_TOKEN=<redacted>"], "api_key": "<redacted>", "port": 1})");
  expect_only_the_secret_masked(
      {R"(CMD ["serve", "--api-key=s3cr3t", "--port=8000"])", "[\r\n  \"--api-key\",\r\n  \"s3cr3t\"\r\n], 8000",
       "args=['serve', '--hf-token', 's3cr3t', '--port', '8000']",
       R"(["sh", "-c", "serve --api-key \"s3cr3t\" --port 8000"])",
       R"(["sh", "-c", "serve --api-key \"a s3cr3t\" --port 8000"])",
       R"([{"name": "HF_TOKEN", "value": "s3cr3t"}, {"name": "PORT", "value": "8000"}])",
       R"({"api_keys": ["a", "s3cr3t"], "port": 8000})", R"(serve --config '{"apiKey":"s3cr3t"}' --port 8000)",
       R"("[\"--api-key\",\"s3cr3t\",\"--port\",\"8000\"]")",
       R"(serve --config="{\"api_key\": \"s3cr3t\"}" --port 8000)"});
}

TEST(credentials, yaml) {
  EXPECT_EQ(without_credentials("args:\n  - --api-key\n  - a\nenv:\n  HF_TOKEN: b c\n  PORT: 1\n"),
            "args:\n  - --api-key\n  - <redacted>\nenv:\n  HF_TOKEN: <redacted>\n  PORT: 1\n");
  expect_only_the_secret_masked(
      {"command: [serve, --api-key, s3cr3t, --port, 8000]", "- \"--api-key\"\n- \"s3cr3t\"\n- \"--port=8000\"",
       "env:\n- name: HF_TOKEN\n  value: s3cr3t\n- name: PORT\n  value: 8000",
       "env:\r\n  - name: \"HF_TOKEN\"\r\n    value: 's3cr3t'\r\nport: 8000",
       "environment:\n  - HF_TOKEN=s3cr3t\n  - P=8000", "# Don't share\napi-key: s3cr3t\nport: 8000 # it's free",
       "a:\n  token: >-\n    s3cr3t\n  port: 8000", "api-key:\n- a\n- s3cr3t\nport: 8000",
       "{ token: s3cr3t, port: 8000 }", "api_key = 's3cr3t'\nport = 8000",
       "command: >\n  serve --api-key\n  s3cr3t --port 8000"});
}

TEST(credentials, other_shells) {
  EXPECT_EQ(without_credentials(R"($env:HF_TOKEN="a b"; serve)"), "$env:HF_TOKEN=<redacted>; serve");
  expect_only_the_secret_masked(
      {"$Env:HF_TOKEN = 's3cr3t'\r\nserve --port 8000", R"($env:A_KEY="a";${env:B_KEY} = "s3cr3t";serve -p 8000)",
       "serve --api-key `\r\n  s3cr3t `\r\n  --port 8000", "serve --api-key ^\n s3cr3t --port 8000",
       R"([Environment]::SetEnvironmentVariable("HF_TOKEN", "s3cr3t"); serve -p 8000)",
       R"(set "HF_TOKEN=s3cr3t" && serve --port 8000)", "setx HF_TOKEN s3cr3t\nserve --port 8000",
       "ENV HF_TOKEN s3cr3t\nEXPOSE 8000", "set -x HF_TOKEN_2 s3cr3t; serve --port 8000",
       "DB_PASS=a,s3cr3t serve --port 8000", "X=${HF_TOKEN:-s3cr3t} serve --port 8000",
       "serve --api-key 'a b' && export HF_TOKEN=s3cr3t PORT=8000", "HF_TOKEN=a@s3cr3t serve --port 8000",
       "$env:HF_TOKEN=a@s3cr3t; serve --port 8000"});
}

TEST(credentials, urls_headers_and_keys_that_show_themselves) {
  EXPECT_EQ(without_credentials("serve --model https://me:a@b@host/m"), "serve --model https://<redacted>@host/m");
  expect_only_the_secret_masked({"git+https://s3cr3t@host:8000/a", R"(["--store=redis://:s3cr3t@host:8000"])",
                                 "HTTPS_PROXY=me:s3cr3t@proxy:8000 serve", "--model s3://id:a/s3cr3t@host:8000/m",
                                 "--model 'https://host/m?a=1&token=s3cr3t' --port 8000",
                                 "-H 'Authorization: Bearer s3cr3t' --port 8000", "-H \"X-Api-Key:s3cr3t\" -p 8000",
                                 "login hf_AbCdEfGhIjKlMnOps3cr3t && serve --port 8000"});
}

TEST(credentials, odd_values_and_names_that_stand_apart) {
  expect_only_the_secret_masked({"DB_PASSWORD=[x]s3cr3t serve -p 8000", "--api-key=[ab]s3cr3t --port 8000",
                                 R"(Set-Item -Path Env:HF_TOKEN -Value "s3cr3t"; serve -p 8000)",
                                 R"(Set-Item -Value s3cr3t -Path "Env:HF_TOKEN"; serve -p 8000)",
                                 "- PASSWORD=my s3cr3t\n- P=8000", R"("https://me:it's-s3cr3t@host:8000/")",
                                 "https://me:12345/s3cr3t@host:8000",
                                 "- value: 8000\n  name: PORT\n- value: s3cr3t\n  name: HF_TOKEN",
                                 R"([{"value":"8000","name":"PORT"},{"value":"s3cr3t","name":"HF_TOKEN"}])",
                                 "PASS=s3cr3t DBPASS=s3cr3t JWT=s3cr3t serve --trust-remote-code 8000"});
}

TEST(credentials, the_rest_stays_as_typed) {
  for (const char* command :
       {"docker run -e HF_TOKEN -p 1:1 -v ~/a:/b image:1@sha256:ab --max-tokens 5 --api-key-file f",
        "git+https://host:443/a/b.git@main", "https://host/a@b", "HF_TOKEN= serve --tokenizer-mode auto",
        R"(serve --speculative-config '{"num_speculative_tokens": 3}' --hf_overrides_for_this_long_model x)"}) {
    EXPECT_EQ(without_credentials(command), command);
  }
}

TEST(credentials, any_text_is_read_to_its_end) {
  const std::vector<std::string> pieces{"key", "--key", "=", ":",  "://", "@", "\"", "'", "\\", "[",
                                        "]",   "{",     " ", "\n", "-",   ",", ";",  "a", "/",  "env"};
  detail::random_source random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string command;
    for (int i = 0; i < 12; ++i) command += pieces[random.next() % pieces.size()];
    const std::string masked = without_credentials(command);
    EXPECT_TRUE(masked == command || detail::contains(masked, "<redacted>")) << command;
  }
}

}  // namespace speedmatrix::frontend::credentials_test
