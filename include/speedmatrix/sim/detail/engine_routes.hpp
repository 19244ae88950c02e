#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "speedmatrix/core/event_loop.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/sim/detail/completion_request.hpp"
#include "speedmatrix/sim/detail/completion_writer.hpp"
#include "speedmatrix/sim/detail/engine_status.hpp"
#include "speedmatrix/sim/detail/generations.hpp"
#include "speedmatrix/sim/engine_profile.hpp"
#include "speedmatrix/sim/service.hpp"
#include "speedmatrix/sim/simulation_options.hpp"

namespace speedmatrix::detail {

/// The simulated engine's HTTP routes, which are SGLang's.
class engine_routes {
 public:
  engine_routes(event_loop& loop, engine_profile profile, simulation_options options)
      : profile_(std::move(profile)), options_(std::move(options)), generations_(loop, profile_, options_) {}

  int running_requests() const { return generations_.load().running; }
  int queued_requests() const { return generations_.load().queued; }

  void serve(const served_request& request, const reply_handle& reply) {
    if (!is_allowed(request)) {
      reply->send(401, R"({"error":"Unauthorized"})");
    } else if (request.path() == "/flush_cache") {
      flush_cache(*reply);
    } else if (request.method != "POST") {
      serve_status(request, *reply);
    } else if (const action act = action_at(request.path())) {
      const auto body = parse_json(request.body);
      const result<void> done = body ? (this->*act)(*body, reply) : body.error();
      if (!done) send_sglang_error(*reply, 400, done.error().message);
    } else {
      send_not_found(*reply);
    }
  }

 private:
  bool is_allowed(const served_request& request) const {
    return options_.api_key.empty() || request.path() == "/health" || request.path() == "/metrics" ||
           request.header("authorization") == "Bearer " + options_.api_key;
  }

  static void send_not_found(reply_writer& reply) { reply.send(404, R"({"detail":"Not Found"})"); }

  void serve_status(const served_request& request, reply_writer& reply) const {
    const std::string_view path = request.method == "GET" ? request.path() : "";
    if (path == "/health") {
      reply.send(200, "");
    } else if (path == "/v1/models") {
      reply.send(200, dump_json(simulated_model_list(profile_)));
    } else if (path == "/model_info" || path == "/get_model_info") {
      reply.send(200, dump_json(simulated_model_info(profile_)));
    } else if (path == "/server_info" || path == "/get_server_info") {
      reply.send(200, dump_json(simulated_server_info(profile_, options_.api_key)));
    } else if (path == "/v1/loads") {
      reply.send(200, dump_json(simulated_loads(profile_, generations_.load())));
    } else if (path == "/metrics") {
      reply.send(200, simulated_metrics(profile_, generations_.load()), {{"Content-Type", "text/plain"}});
    } else {
      send_not_found(reply);
    }
  }

  /// Answers a POST, or says why it is a bad request.
  using action = result<void> (engine_routes::*)(const json& body, const reply_handle& reply);

  static action action_at(std::string_view path) {
    if (path == "/v1/chat/completions") return &engine_routes::complete<true>;
    if (path == "/v1/completions") return &engine_routes::complete<false>;
    if (path == "/tokenize" || path == "/v1/tokenize") return &engine_routes::tokenize;
    if (path == "/abort_request") return &engine_routes::abort_request;
    return nullptr;
  }

  template <bool Chat>
  result<void> complete(const json& body, const reply_handle& reply) {
    const auto request = read_completion_request(body, Chat, profile_);
    if (!request) return request.error();
    generations_.start(*request, reply);
    return {};
  }

  result<void> tokenize(const json& body, const reply_handle& reply) {
    const json& messages = json_at(body, "messages");
    const auto tokens = messages.is_null() ? tokenize_plain(json_at(body, "prompt")) : tokenize_chat(messages);
    if (!tokens) return tokens.error();
    reply->send(200, simulated_token_list(profile_, *tokens));
    return {};
  }

  /// As in SGLang, an id matches by prefix, so an empty one aborts every request.
  result<void> abort_request(const json& body, const reply_handle& reply) {
    const bool all = is_json_true(json_at(body, "abort_all"));
    const json& rid = json_at(body, "rid");
    if (!all && !rid.is_string()) return error{error_kind::bad_input, "rid must be a text"};
    generations_.abort(all ? "" : json_string(rid));
    reply->send(200, "");
    return {};
  }

  void flush_cache(reply_writer& reply) {
    const bool idle = running_requests() + queued_requests() == 0;
    if (idle) generations_.flush_cache();
    reply.send(idle ? 200 : 400, idle ? "Cache flushed.\n" : "Not flushed: requests are running or queued.\n",
               {{"Content-Type", "text/plain"}});
  }

  engine_profile profile_;
  simulation_options options_;
  generations generations_;
};

}  // namespace speedmatrix::detail
