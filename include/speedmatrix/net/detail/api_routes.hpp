#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace speedmatrix::detail {

/// Where a server's routes lie, from whichever of its paths the user gave: none, a prefix, the API's base, or a route.
class api_routes {
 public:
  explicit api_routes(std::string_view path) {
    while (path.ends_with('/')) path.remove_suffix(1);
    const bool was_route = remove_end(path, "/chat/completions") || remove_end(path, "/completions") ||
                           (path.ends_with("/v1/models") && remove_end(path, "/models"));
    base_ = std::string(path) + (was_route || is_api_base(path) || is_deployment(path) ? "" : "/v1");
    remove_end(path, "/v1");
    root_ = path;
  }

  /// The path for a route such as `/v1/models` or `/metrics`.
  std::string path_of(std::string_view route) const {
    return route.starts_with("/v1/") ? base_ + std::string(route.substr(3)) : root_ + std::string(route);
  }

  /// The same for every way to spell one server.
  const std::string& root() const { return root_; }

 private:
  static bool remove_end(std::string_view& path, std::string_view end) {
    if (!path.ends_with(end)) return false;
    path.remove_suffix(end.size());
    return true;
  }

  /// `/v1`, or another version as hosted APIs have them: `/api/paas/v4`, `/v1beta/openai`.
  static bool is_api_base(std::string_view path) {
    remove_end(path, "/openai");
    const std::string_view last = path.substr(path.rfind('/') + 1);
    const std::size_t digits_end = last.find_first_not_of("0123456789", 1);
    if (!last.starts_with('v') || last.size() < 2 || digits_end == 1) return false;
    return digits_end == std::string_view::npos || last.substr(digits_end).starts_with("beta") ||
           last.substr(digits_end).starts_with("alpha");
  }

  /// Azure's `/openai/deployments/NAME`, whose version is in the query.
  static bool is_deployment(std::string_view path) {
    return path.substr(0, path.rfind('/')).ends_with("/openai/deployments");
  }

  std::string root_;
  std::string base_;
};

}  // namespace speedmatrix::detail
