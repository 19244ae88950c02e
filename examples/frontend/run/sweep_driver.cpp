#include "frontend/run/sweep_driver.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "frontend/host/process.hpp"
#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/protocol/detail/json.hpp"
#include "speedmatrix/sweep/sweep.hpp"

namespace speedmatrix::frontend {
namespace {

/// The body of one GET, or nothing after ten seconds.
class single_get final : public reply_handler {
 public:
  single_get(transport_runner& runner, std::string target) : runner_(runner), deadline_(runner.server()) {
    transport& server = runner.server();
    const transport::exchange_id exchange = server.start({.target = std::move(target)}, *this);
    deadline_.set(server.now() + std::chrono::seconds(10), [&runner, exchange] {
      runner.server().cancel(exchange);
      runner.finish();
    });
  }

  std::string body() && {
    runner_.run();
    return std::move(body_);
  }

 private:
  void on_end(result<http_response> reply, time_point /*at*/) override {
    if (reply) body_ = std::move(reply->body);
    deadline_.cancel();
    runner_.finish();
  }

  transport_runner& runner_;
  detail::timer deadline_;
  std::string body_;
};

}  // namespace

result<sweep_result> sweep_driver::run(plan settings, sweep_options options) {
  transport& server = runner_.server();
  options.replicas = runner_.replicas();
  options.workers = runner_.workers();
  sweep running(server, std::move(settings), std::move(options));
  stop_ = [&running] { running.stop(); };

  // A signal only sets a flag, and a timer looks at it: that serves on virtual time as well as on the real clock.
  detail::timer next_poll(server);
  const std::function<void()> poll = [&] {
    if (interrupted()) return running.stop();
    next_poll.set(server.now() + std::chrono::milliseconds(100), poll);
  };
  next_poll.set(server.now(), poll);

  std::optional<result<sweep_result>> outcome;
  running.start([&](result<sweep_result> measured) {
    outcome = std::move(measured);
    next_poll.cancel();
    runner_.finish();
  });
  runner_.run();
  stop_ = nullptr;
  return std::move(outcome.value());
}

result<sweep_result> sweep_driver::discover(const plan& settings) {
  if (const result<void> sound = check_plan(settings); !sound) return sound.error();
  return run({.model = settings.model, .contexts = {0}, .limits = settings.limits}, {.dry_run = true});
}

bool lists_model(transport_runner& runner, const std::string& name) {
  const detail::json listing = detail::parse_json(single_get(runner, "/v1/models").body()).value_or({});
  const detail::json& models = listing.is_array() ? listing : detail::json_at(listing, "data");
  return std::any_of(models.begin(), models.end(), [&](const detail::json& model) {
    return detail::json_string(detail::json_at(model, "id")) == name;
  });
}

}  // namespace speedmatrix::frontend
