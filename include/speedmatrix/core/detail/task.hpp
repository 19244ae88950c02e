#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace speedmatrix::detail {

template <class T>
struct task_value {
  std::optional<T> value;
  void return_value(T returned) { value.emplace(std::move(returned)); }
  T take() { return std::move(*value); }
};

template <>
struct task_value<void> {
  void return_void() {}
  void take() {}
};

/// A coroutine that starts when it is awaited, so that the sweep reads in order without depending on Asio.
/// Destroying it destroys whatever it is waiting for.
///
/// g++ 12 destroys an aggregate twice if it is built inside a co_await expression (GCC bug 99576): name it first.
template <class T = void>
class [[nodiscard]] task {
 public:
  struct promise_type : task_value<T> {
    bool is_outermost{false};
    std::coroutine_handle<> caller;  ///< Set once it has had to wait.
    std::exception_ptr exception;

    struct resume_caller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller ? self.promise().caller : std::noop_coroutine();
      }
    };

    task get_return_object() { return task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    resume_caller final_suspend() noexcept { return {}; }
    void unhandled_exception() {
      if (is_outermost) throw;  // Out of the event loop, as from any other handler.
      exception = std::current_exception();
    }
  };

  task(task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  task& operator=(task&&) = delete;
  ~task() {
    if (handle_) handle_.destroy();
  }

  /// Starts the outermost task.
  void start() {
    handle_.promise().is_outermost = true;
    handle_.resume();
  }

  /// A task that ends without waiting returns here like a function. Handing control back and forth would deepen the
  /// stack with each one, unless the compiler makes tail calls, which g++ does only when it optimises.
  bool await_ready() {
    handle_.resume();
    return handle_.done();
  }
  void await_suspend(std::coroutine_handle<> caller) noexcept { handle_.promise().caller = caller; }
  T await_resume() {
    if (handle_.promise().exception) std::rethrow_exception(handle_.promise().exception);
    return handle_.promise().take();
  }

 private:
  explicit task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace speedmatrix::detail
