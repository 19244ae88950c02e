#pragma once

#include <string>
#include <vector>

#include "speedmatrix/core/result.hpp"

// The commands of `speedmatrix`, one file each. Each takes the arguments after its name and gives the exit status.

namespace speedmatrix::frontend {

result<int> run_command(const std::vector<std::string>& arguments);
result<int> report_command(const std::vector<std::string>& arguments);
result<int> compare_command(const std::vector<std::string>& arguments);
result<int> capacity_command(const std::vector<std::string>& arguments);
result<int> simulate_command(const std::vector<std::string>& arguments);

}  // namespace speedmatrix::frontend
