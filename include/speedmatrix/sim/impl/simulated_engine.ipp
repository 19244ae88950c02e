#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>

#include "speedmatrix/sim/detail/engine_routes.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"

namespace speedmatrix {

simulated_engine::simulated_engine(event_loop& loop, engine_profile profile, simulation_options options) {
  const bool sized = std::min({profile.model_length, profile.kv_budget, profile.prefill_chunk, profile.natural_reply,
                               std::int64_t{profile.running_limit}}) > 0;
  const bool moves = options.speed > 0 && profile.tokens_per_step >= 1 && std::isfinite(profile.tokens_per_step);
  if (!sized || !moves) {
    throw std::invalid_argument("simulated_engine: sizes and speed must be positive, and tokens_per_step at least 1");
  }
  routes_ = std::make_unique<detail::engine_routes>(loop, std::move(profile), std::move(options));
}

simulated_engine::~simulated_engine() = default;

http_service simulated_engine::service() {
  return [this](const served_request& request, const reply_handle& reply) { routes_->serve(request, reply); };
}

int simulated_engine::running_requests() const { return routes_->running_requests(); }
int simulated_engine::queued_requests() const { return routes_->queued_requests(); }

}  // namespace speedmatrix
