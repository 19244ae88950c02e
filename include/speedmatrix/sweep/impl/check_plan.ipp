#pragma once

#include "speedmatrix/sweep/check_plan.hpp"
#include "speedmatrix/sweep/detail/plan_rules.hpp"
#include "speedmatrix/sweep/detail/presets.hpp"
#include "speedmatrix/sweep/detail/traffic_rules.hpp"

namespace speedmatrix {

result<void> check_plan(const plan& wanted) {
  if (wanted.preset) {
    detail::plan_rules rules;
    detail::check_settings(wanted, rules);
    return rules.verdict() ? check_plan(detail::without_preset(wanted)) : rules.verdict();
  }
  detail::plan_rules rules;
  detail::check_settings(wanted, rules);
  detail::check_loads(wanted, rules);
  detail::check_traffic(wanted, rules);
  detail::check_targets(wanted, rules);
  detail::check_extra_body(wanted, rules);
  return rules.verdict();
}

}  // namespace speedmatrix
