#pragma once

#include <string>

#include "speedmatrix/core/cell.hpp"
#include "speedmatrix/core/detail/config.hpp"
#include "speedmatrix/core/request.hpp"
#include "speedmatrix/core/time.hpp"

// The file of request records, which docs/requests.md describes.

namespace speedmatrix {

/// One line of JSON, with its line end, for what `sweep_observer::on_request` was given.
SPEEDMATRIX_DECL std::string write_request(const request_result& request, const decode_cell& row,
                                           time_point window_start, bool simulated);

}  // namespace speedmatrix

#ifndef SPEEDMATRIX_SEPARATE_COMPILATION
#include "speedmatrix/report/impl/request_file.ipp"
#endif
