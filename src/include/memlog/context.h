// Carrying scopes into thread pools (C++11) and across a coroutine's suspensions (C++20).
#pragma once

#include <memlog.h>

#include <type_traits>
#include <utility>

namespace memlog {

/// While it lives, this thread has the context's scopes in place of its own.
class InContext {
 public:
  explicit InContext(memlog_context context) : visit_(memlog_enter_context(context)) {}
  ~InContext() { memlog_leave_context(visit_); }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  memlog_visit visit_;
};

template <class Function>
struct WithContext {
  memlog_context context;
  Function function;

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) -> decltype(function(std::forward<Arguments>(arguments)...)) {
    const InContext inside(context);
    return function(std::forward<Arguments>(arguments)...);
  }

  template <class... Arguments, class Constant = const Function>
  auto operator()(Arguments&&... arguments) const
      -> decltype(std::declval<Constant&>()(std::forward<Arguments>(arguments)...)) {
    const InContext inside(context);
    return function(std::forward<Arguments>(arguments)...);
  }
};

/// A callable that runs `function` in the scopes that are open now, whenever and wherever it is called.
template <class Function>
WithContext<typename std::decay<Function>::type> with_current_context(Function&& function) {
  return {memlog_current_context(), std::forward<Function>(function)};
}

#ifdef __cpp_impl_coroutine

/// A scope that belongs to a coroutine, and goes with it from thread to thread. Declare one in the
/// coroutine's body, before any MEMLOG_SCOPE, and suspend only through `carry` or `suspended`.
class CoroutineScope {
 public:
  /// Nests in `parent`. With a null name it only carries the parent's scopes and later MEMLOG_SCOPEs.
  explicit CoroutineScope(const char* name, memlog_context parent = memlog_current_context())
      : visit_(memlog_enter_context(parent)) {
    memlog_enter(name);
  }
  ~CoroutineScope() { suspend(); }
  CoroutineScope(const CoroutineScope&) = delete;
  CoroutineScope& operator=(const CoroutineScope&) = delete;

  /// Ends with its block, also when the coroutine is destroyed there, so that inner scopes close in their own
  /// context and not in the destroyer's.
  class [[nodiscard]] Suspension {
   public:
    explicit Suspension(CoroutineScope& scope) : scope_(scope) {}
    ~Suspension() { scope_.resume(); }
    Suspension(const Suspension&) = delete;
    Suspension& operator=(const Suspension&) = delete;

   private:
    CoroutineScope& scope_;
  };

  /// For co_yield, and for task types that accept only their own awaitables:
  /// `{ auto away = scope.suspended(); co_yield value; }`
  Suspension suspended() {
    suspend();
    return Suspension(*this);
  }

 private:
  template <class Awaitable>
  static decltype(auto) awaiter_of(Awaitable&& awaitable) {
    if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
      return std::forward<Awaitable>(awaitable).operator co_await();
    } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
      return operator co_await(std::forward<Awaitable>(awaitable));
    } else {
      return std::forward<Awaitable>(awaitable);
    }
  }

  template <class Awaitable>
  class [[nodiscard]] Carried {
   public:
    Carried(CoroutineScope& scope, Awaitable&& awaitable)
        : scope_(scope), suspension_(scope), awaiter_(awaiter_of(std::forward<Awaitable>(awaitable))) {}

    bool await_ready() { return awaiter_.await_ready(); }

    /// Once the awaiter has the handle, another thread may resume or destroy the coroutine.
    template <class Handle>
    auto await_suspend(Handle handle) {
      scope_.suspend();
      return awaiter_.await_suspend(handle);
    }

    decltype(auto) await_resume() {
      scope_.resume();
      return awaiter_.await_resume();
    }

   private:
    CoroutineScope& scope_;
    Suspension suspension_;
    decltype(awaiter_of(std::declval<Awaitable>())) awaiter_;
  };

 public:
  /// `co_await scope.carry(awaitable)`, in one expression.
  template <class Awaitable>
  Carried<Awaitable> carry(Awaitable&& awaitable) {
    return {*this, std::forward<Awaitable>(awaitable)};
  }

 private:
  void suspend() {
    if (std::exchange(is_running_, false)) own_ = memlog_leave_context(visit_);
  }
  void resume() {
    if (!std::exchange(is_running_, true)) visit_ = memlog_enter_context(own_);
  }

  memlog_visit visit_;
  memlog_context own_{};
  bool is_running_ = true;
};

#endif

}  // namespace memlog
