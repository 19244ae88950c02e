#include <cstddef>
#include <utility>
#include <vector>

#include "frontend/cli/command_line.hpp"
#include "frontend/run/transport_runner.hpp"
#include "speedmatrix/core/detail/text.hpp"
#include "speedmatrix/sim/profiles.hpp"
#include "speedmatrix/sim/simulated_engine.hpp"
#include "speedmatrix/sim/virtual_transport.hpp"

namespace speedmatrix::frontend {
namespace {

class simulated_runner final : public transport_runner {
 public:
  simulated_runner(engine_profile profile, int workers)
      : more_workers_(static_cast<std::size_t>(workers - 1)),
        fitted_to_(profile.fitted_to),
        engine_(server_, std::move(profile)) {
    server_.serve(engine_.service());
  }

  transport& server() override { return server_; }

  /// On virtual time they take turns on this thread.
  std::vector<std::vector<transport*>> workers() override {
    return std::vector(more_workers_, std::vector<transport*>{&server_});
  }

  /// Virtual time runs out by itself.
  void run() override { server_.run(); }

  std::string simulated_hardware() const override {
    return "None: simulated, by a fit to the figures published for the " + fitted_to_;
  }

 private:
  std::size_t more_workers_;
  std::string fitted_to_;
  virtual_transport server_;
  simulated_engine engine_;
};

}  // namespace

result<std::unique_ptr<transport_runner>> make_simulated_runner(const std::string& profile, int workers) {
  const std::string name = detail::lower_case(profile);
  if (name != "lfm" && name != "ministral") {
    return usage_error("--profile: '" + detail::excerpt(profile, 40) + "' is not one of lfm, ministral");
  }
  return std::unique_ptr<transport_runner>(
      std::make_unique<simulated_runner>(name == "lfm" ? lfm_profile() : ministral_profile(), workers));
}

}  // namespace speedmatrix::frontend
