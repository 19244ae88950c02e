#pragma once

#include <memory>

#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/result.hpp"
#include "speedmatrix/core/transport.hpp"
#include "speedmatrix/net/detail/executor.hpp"
#include "speedmatrix/net/server_options.hpp"

namespace speedmatrix {

/// A transport over sockets, on the caller's executor, which must be a single thread or a strand.
///
/// The URL may be the server's root, its API base (`…/v1`) or its completions route, each under any prefix. Nothing is
/// sent yet; a bad URL, key, header or CA file, or https without OpenSSL, fails with `bad_input`.
///
/// While no request or timer is pending it holds no work, so `io_context::run` returns. Destroying it, even from inside
/// a handler, silently drops whatever is pending. It must not outlive the executor's context.
SPEEDMATRIX_DECL result<std::unique_ptr<transport>> make_live_transport(const asio::any_io_executor& executor,
                                                                        const server_options& options);

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/net/impl/live_transport.ipp"
#endif
