#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"
#include "speedmatrix/sweep/sweep.hpp"

namespace speedmatrix::test_support {

using detail::json;

enum class usage_style { running, final_only, none };

/// A completion request, as the mock understood it.
struct completion {
  json body;
  std::string route;
  std::string prompt;
  std::int64_t prompt_tokens;
  std::int64_t max_tokens;
  time_point at;
  reply_handle reply;

  /// The plans here ask for more than a probe does, but for those that audit the counts of unusual servers.
  bool is_of_a_cell() const { return max_tokens > 256 && max_tokens != 512 && max_tokens != 2048; }
};

/// A plain OpenAI-compatible server on virtual time: 100 ms to the first token, and then 100 tok/s for each stream.
/// Each member bends it one way.
class mock_server {
 public:
  virtual_transport link{[this](const served_request& request, const reply_handle& reply) { serve(request, reply); }};
  event_loop* clock{&link};  ///< Another's, where several servers share one.

  json model = {{"id", "mock"}, {"max_model_len", 32768}};
  std::map<std::string, std::function<void(const served_request&, reply_writer&)>, std::less<>> routes;
  std::function<bool(const completion&)> intercept = [](const completion&) { return false; };  ///< True if it answered.

  nanoseconds first_token{std::chrono::milliseconds(100)};
  nanoseconds gap{std::chrono::milliseconds(10)};
  std::int64_t tokens_per_event{1};
  usage_style usage{usage_style::running};
  std::function<std::int64_t(const std::string&)> count_prompt = [](const std::string& prompt) {
    return static_cast<std::int64_t>(prompt.size()) * 10 / 37 + 11;
  };
  std::function<json(std::int64_t token)> delta = [](std::int64_t token) {
    return json{{"content", " w" + std::to_string(token)}};
  };
  std::function<void(const reply_handle&, const std::string& data)> write = [](const auto& reply, const auto& data) {
    reply->write_event(data);
  };
  std::function<void(const completion&)> on_stream_end = [](const completion& request) { request.reply->end(); };

  std::vector<completion> completions;
  std::vector<std::string> paths;

  void answer(const std::string& route, std::string body, int status = 200) {
    routes[route] = [body = std::move(body), status](const served_request&, reply_writer& reply) {
      reply.send(status, body);
    };
  }

  void after(nanoseconds span, std::function<void()> action) { clock->call_at(clock->now() + span, std::move(action)); }

  void stream(const completion& request) {
    request.reply->open_events();
    continue_stream(request);
  }

  /// For a reply whose head has been sent.
  void continue_stream(const completion& request) {
    after(first_token, [this, shared = std::make_shared<completion>(request)] { send_from(shared, 0); });
  }

  int open_streams() const {
    int open = 0;
    for (const completion& request : completions) open += request.reply->is_open() ? 1 : 0;
    return open;
  }

  result<sweep_result> try_sweep(const plan& wanted, const sweep_options& options = {}) {
    std::optional<result<sweep_result>> outcome;
    sweep run(link, wanted, options);
    running = &run;
    run.start([&outcome](result<sweep_result> ended) { outcome.emplace(std::move(ended)); });
    link.run();
    running = nullptr;
    return outcome.value();
  }

  sweep_result measure(const plan& wanted, const sweep_options& options = {}) {
    return try_sweep(wanted, options).value();
  }

  sweep* running{nullptr};

  void serve(const served_request& request, const reply_handle& reply) {
    paths.emplace_back(request.path());
    if (const auto route = routes.find(request.path()); route != routes.end()) return route->second(request, *reply);
    if (request.path() == "/v1/models") return reply->send(200, json{{"data", {model}}}.dump());
    if (!request.path().ends_with("/completions")) return reply->send(404, R"({"detail":"Not Found"})");

    const json body = json::parse(request.body);
    const std::string prompt = body.contains("prompt") ? body["prompt"] : body["messages"].back()["content"];
    const std::int64_t limit = body.contains("max_tokens") ? body["max_tokens"] : body["max_completion_tokens"];
    completions.push_back({body, request.target, prompt, count_prompt(prompt), limit, clock->now(), reply});
    const completion latest = completions.back();
    if (!intercept(latest)) stream(latest);
  }

 private:
  void send_from(const std::shared_ptr<completion>& request, std::int64_t sent) {
    if (!request->reply->is_open()) return;
    sent = std::min(sent + tokens_per_event, request->max_tokens);
    const auto counts = [&] {
      return R"("usage":{"prompt_tokens":)" + std::to_string(request->prompt_tokens) + R"(,"completion_tokens":)" +
             std::to_string(sent) + '}';
    };
    write(request->reply, R"({"choices":[{"delta":)" + delta(sent).dump() + "}]" +
                              (usage == usage_style::running ? ',' + counts() : "") + '}');
    if (sent < request->max_tokens) return after(gap, [this, request, sent] { send_from(request, sent); });
    write(request->reply, R"({"choices":[{"delta":{},"finish_reason":"length"}]})");
    if (usage != usage_style::none) write(request->reply, R"({"choices":[],)" + counts() + '}');
    write(request->reply, "[DONE]");
    on_stream_end(*request);
  }
};

/// One context of 1K, with a window of 2 s after 1 s.
inline plan small_plan(std::vector<int> concurrency = {2}) {
  return {.contexts = {1024},
          .concurrency = std::move(concurrency),
          .prefill_contexts = std::vector<std::int64_t>(),
          .duration = std::chrono::seconds(2),
          .warmup = std::chrono::seconds(1),
          .max_tokens = 1000};
}

template <class Row>
std::vector<cell_status> statuses(const std::vector<Row>& rows) {
  std::vector<cell_status> all;
  all.reserve(rows.size());
  for (const Row& row : rows) all.push_back(row.status);
  return all;
}

}  // namespace speedmatrix::test_support
