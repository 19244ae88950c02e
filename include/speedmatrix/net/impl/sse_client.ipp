#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "speedmatrix/net/detail/http_client.hpp"
#include "speedmatrix/net/detail/stream_call.hpp"
#include "speedmatrix/net/sse_client.hpp"

namespace speedmatrix {
namespace detail {

inline std::string target_under(std::string path, const std::string& target) {
  if (target.empty() || target == "/") return path.empty() ? "/" : path;
  if (path.ends_with('/')) path.pop_back();
  return path + (target.starts_with('/') ? "" : "/") + target;
}

}  // namespace detail

sse_client::sse_client(executor_type executor, const server_options& options)
    : executor_(std::move(executor)), client_(detail::http_client::create(executor_, options)) {}

void sse_client::cancel() {
  if (client_) (*client_)->fail_all(detail::request_cancelled());
}

std::shared_ptr<detail::pending_call<http_response>> sse_client::make_call(http_request request, time_limits limits,
                                                                           sent_callback on_sent,
                                                                           event_callback on_event) {
  if (client_) request.target = detail::target_under((*client_)->server().path, request.target);
  return std::make_shared<detail::stream_call>(executor_, client_, std::move(request), limits, std::move(on_sent),
                                               std::move(on_event));
}

}  // namespace speedmatrix
