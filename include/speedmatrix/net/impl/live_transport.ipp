#pragma once

#include <memory>
#include <utility>

#include "speedmatrix/net/detail/http_client.hpp"
#include "speedmatrix/net/detail/live_transport.hpp"
#include "speedmatrix/net/live_transport.hpp"

namespace speedmatrix {

result<std::unique_ptr<transport>> make_live_transport(const asio::any_io_executor& executor,
                                                       const server_options& options) {
  result<std::shared_ptr<detail::http_client>> client = detail::http_client::create(executor, options);
  if (!client) return client.error();
  return std::unique_ptr<transport>(std::make_unique<detail::live_transport>(std::move(*client), options));
}

}  // namespace speedmatrix
