#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "speedmatrix/core/detail/task.hpp"
#include "speedmatrix/core/detail/timer.hpp"
#include "speedmatrix/sweep/detail/sweep_run.hpp"
#include "speedmatrix/sweep/sweep.hpp"

namespace speedmatrix {

struct sweep::state {
  state(transport& server, plan wanted, sweep_options options)
      : link(server), run(server, std::move(wanted), std::move(options)), next_step(server) {}

  detail::task<> run_and_report(callback done) {
    result<sweep_result> outcome = co_await run.run();
    next_step.set(link.now(),
                  [done = std::move(done), outcome = std::move(outcome)]() mutable { done(std::move(outcome)); });
  }

  transport& link;
  detail::sweep_run run;
  std::optional<detail::task<>> work;
  detail::timer next_step;
};

sweep::sweep(transport& link, plan wanted, sweep_options options)
    : state_(std::make_unique<state>(link, std::move(wanted), std::move(options))) {}

sweep::~sweep() = default;

void sweep::start(callback done) {
  if (state_->work) throw std::logic_error("a sweep runs only once");
  state_->work.emplace(state_->run_and_report(std::move(done)));
  state_->next_step.set(state_->link.now(), [this] { state_->work->start(); });
}

void sweep::stop() { state_->run.interrupt(); }

}  // namespace speedmatrix
