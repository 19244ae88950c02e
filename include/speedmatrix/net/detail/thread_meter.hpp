#pragma once

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <optional>
#include <utility>

#include "speedmatrix/core/time.hpp"
#include "speedmatrix/core/transport.hpp"

namespace speedmatrix::detail {

/// What an executor costs. While one thread runs it, that is the thread's totals, which are free to keep. Once a second
/// thread has, as with a strand on a pool, it is the sum of our own handlers' turns, each timed on its thread's clock.
class thread_meter {
 public:
  /// Lasts for one handler. Those inside another count for nothing.
  class turn {
   public:
    explicit turn(thread_meter& meter) : meter_(meter), timed_(meter.begin_turn()) {}
    turn(const turn&) = delete;
    turn& operator=(const turn&) = delete;

    ~turn() {
      if (timed_) meter_.end_turn();
    }

   private:
    thread_meter& meter_;
    bool timed_;
  };

  thread_usage totals() {
    if (has_one_thread()) {
      // On Linux: nanoseconds on a CPU, and nanoseconds in the run queue.
      std::int64_t on_cpu = 0;
      std::int64_t in_queue = 0;
      std::ifstream("/proc/thread-self/schedstat") >> on_cpu >> in_queue;
      totals_ = {.running = cpu_time(), .runnable = nanoseconds(in_queue)};
    } else if (in_turn_) {
      count_turn_so_far();
    }
    return totals_;
  }

 private:
  static nanoseconds cpu_time() {
    timespec cpu{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    return std::chrono::seconds(cpu.tv_sec) + nanoseconds(cpu.tv_nsec);
  }

  bool has_one_thread() {
    if (!first_thread_) first_thread_ = ::pthread_self();
    shared_ = shared_ || ::pthread_equal(*first_thread_, ::pthread_self()) == 0;
    return !shared_;
  }

  bool begin_turn() {
    if (has_one_thread() || std::exchange(in_turn_, true)) return false;
    counted_cpu_ = cpu_time();
    counted_until_ = std::chrono::steady_clock::now();
    return true;
  }

  void end_turn() {
    count_turn_so_far();
    in_turn_ = false;
  }

  void count_turn_so_far() {
    const time_point now = std::chrono::steady_clock::now();
    const nanoseconds cpu = cpu_time();
    const nanoseconds running = cpu - std::exchange(counted_cpu_, cpu);
    totals_.running += running;
    totals_.runnable += std::max(now - std::exchange(counted_until_, now) - running, nanoseconds{});
  }

  std::optional<pthread_t> first_thread_;
  bool shared_{false};
  bool in_turn_{false};
  nanoseconds counted_cpu_{};
  time_point counted_until_;
  thread_usage totals_;
};

}  // namespace speedmatrix::detail
