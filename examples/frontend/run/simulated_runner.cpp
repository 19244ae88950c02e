#include <utility>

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
  explicit simulated_runner(engine_profile profile)
      : fitted_to_(profile.fitted_to), engine_(server_, std::move(profile)) {
    server_.serve(engine_.service());
  }

  transport& server() override { return server_; }

  /// Virtual time runs out by itself.
  void run() override { server_.run(); }

  std::string simulated_hardware() const override {
    return "None: simulated, by a fit to the figures published for the " + fitted_to_;
  }

 private:
  std::string fitted_to_;
  virtual_transport server_;
  simulated_engine engine_;
};

}  // namespace

result<std::unique_ptr<transport_runner>> make_simulated_runner(const std::string& profile) {
  const std::string name = detail::lower_case(profile);
  if (name != "lfm" && name != "ministral") {
    return usage_error("--profile: '" + detail::excerpt(profile, 40) + "' is not one of lfm, ministral");
  }
  return std::unique_ptr<transport_runner>(
      std::make_unique<simulated_runner>(name == "lfm" ? lfm_profile() : ministral_profile()));
}

}  // namespace speedmatrix::frontend
