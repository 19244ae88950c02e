#pragma once

// Public headers reach Asio through this one, so that an old Asio is named before a missing header stops the compiler.

#include "speedmatrix/core/detail/config.hpp"

#include <asio/version.hpp>

#if ASIO_VERSION < 102200
#error "speedmatrix needs standalone Asio 1.22 or later"
#endif

#include <asio/any_io_executor.hpp>
