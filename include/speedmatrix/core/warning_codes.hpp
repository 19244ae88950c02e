#pragma once

#include "speedmatrix/core/detail/config.hpp"

/// The values of `warning::code`. Later releases may add more. The manual's method.md says when each is given.
namespace speedmatrix::warning_code {

inline constexpr const char* buffered = "buffered";
inline constexpr const char* cache_misses = "cache_misses";
inline constexpr const char* client_limited = "client_limited";
inline constexpr const char* empty_replies = "empty_replies";
inline constexpr const char* estimated_tokens = "estimated_tokens";
inline constexpr const char* falling_behind = "falling_behind";
inline constexpr const char* few_events = "few_events";
inline constexpr const char* few_requests = "few_requests";
inline constexpr const char* hidden_reasoning = "hidden_reasoning";
inline constexpr const char* in_flight_limit = "in_flight_limit";
inline constexpr const char* not_steady = "not_steady";
inline constexpr const char* other_traffic = "other_traffic";
inline constexpr const char* prompt_length = "prompt_length";
inline constexpr const char* replica_errors = "replica_errors";
inline constexpr const char* request_errors = "request_errors";
inline constexpr const char* reused_prompts = "reused_prompts";
inline constexpr const char* server_paused = "server_paused";
inline constexpr const char* short_output = "short_output";
inline constexpr const char* silent_stream = "silent_stream";
inline constexpr const char* skipped_requests = "skipped_requests";
inline constexpr const char* slow_replica = "slow_replica";
inline constexpr const char* starved_stream = "starved_stream";
inline constexpr const char* target_untested = "target_untested";
inline constexpr const char* uncertain_tokens = "uncertain_tokens";
inline constexpr const char* under_filled = "under_filled";

}  // namespace speedmatrix::warning_code
