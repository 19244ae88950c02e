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
  single_get(server_link& link, std::string target) : link_(link), deadline_(link.server()) {
    transport& server = link.server();
    const transport::exchange_id exchange = server.start({.target = std::move(target)}, *this);
    deadline_.set(server.now() + std::chrono::seconds(10), [&link, exchange] {
      link.server().cancel(exchange);
      link.finish();
    });
  }

  std::string body() && {
    link_.run();
    return std::move(body_);
  }

 private:
  void on_end(result<http_response> reply, time_point /*at*/) override {
    if (reply) body_ = std::move(reply->body);
    deadline_.cancel();
    link_.finish();
  }

  server_link& link_;
  detail::timer deadline_;
  std::string body_;
};

}  // namespace

result<sweep_result> sweep_driver::run(plan settings, sweep_options options) {
  transport& server = link_.server();
  sweep running(server, std::move(settings), std::move(options));
  stop_ = [&running] { running.stop(); };

  // A signal only sets a flag, and a timer looks at it: that serves on virtual time as well as on the real clock.
  detail::timer next_look(server);
  const std::function<void()> look = [&] {
    if (interrupted()) return running.stop();
    next_look.set(server.now() + std::chrono::milliseconds(100), look);
  };
  next_look.set(server.now(), look);

  std::optional<result<sweep_result>> outcome;
  running.start([&](result<sweep_result> measured) {
    outcome = std::move(measured);
    next_look.cancel();
    link_.finish();
  });
  link_.run();
  stop_ = nullptr;
  return std::move(outcome.value());
}

result<sweep_result> sweep_driver::discover(const plan& settings) {
  if (const result<void> sound = check_plan(settings); !sound) return sound.error();
  return run({.model = settings.model, .contexts = {0}, .limits = settings.limits}, {.dry_run = true});
}

bool lists_model(server_link& link, const std::string& name) {
  const detail::json listing = detail::parse_json(single_get(link, "/v1/models").body()).value_or({});
  const detail::json& models = listing.is_array() ? listing : detail::json_at(listing, "data");
  return std::any_of(models.begin(), models.end(), [&](const detail::json& model) {
    return detail::json_string(detail::json_at(model, "id")) == name;
  });
}

}  // namespace speedmatrix::frontend
