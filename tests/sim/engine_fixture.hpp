#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "sim/recorded_reply.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/sim/detail/toy_tokenizer.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"

namespace speedmatrix::sim_testing {

using detail::json;

/// A simulated engine on virtual time. Set `profile` and `options` before the first request.
struct engine_fixture : testing::Test {
  recorded_reply& send(const http_request& request) {
    if (!engine) link.serve(engine.emplace(link, profile, options).service());
    return replies.emplace_back(link, request);
  }

  recorded_reply& post(const std::string& route, const json& body) {
    return send({.method = "POST", .target = route, .body = body.dump()});
  }

  /// Streams a plain completion of a prompt that is `prompt_tokens` times one token.
  recorded_reply& complete(std::size_t prompt_tokens, int max_tokens, unsigned token = 9, const std::string& rid = "") {
    return post("/v1/completions", {{"prompt", detail::token_ids(prompt_tokens, token)},
                                    {"max_tokens", max_tokens},
                                    {"ignore_eos", true},
                                    {"rid", rid},
                                    {"stream", true},
                                    {"stream_options", {{"continuous_usage_stats", true}}}});
  }

  /// The reply to a request that takes no time.
  const http_response& at_once(const recorded_reply& reply) {
    link.run_for({});
    return reply.response;
  }

  json get(const std::string& route) { return json::parse(at_once(send({.target = route})).body); }

  static json event(const recorded_reply& reply, std::size_t index) { return json::parse(reply.events.at(index)); }

  engine_profile profile;
  simulation_options options;
  std::deque<recorded_reply> replies;
  virtual_transport link;
  std::optional<simulated_engine> engine;
};

}  // namespace speedmatrix::sim_testing
