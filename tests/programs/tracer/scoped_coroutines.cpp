// Coroutines that suspend with scopes open, and a task for another thread. Each tag gets a known number of
// marker blocks.
// build: -std=c++20 -pthread -Wall -Wextra -Wshadow -Werror
#include <memlog/context.h>

#include <coroutine>
#include <functional>
#include <thread>

#include "../marker.h"

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int /*value*/) { return {}; }
    void return_void() {}
    void unhandled_exception() { abort(); }
  };
  std::coroutine_handle<promise_type> handle;
};

struct Declines : std::suspend_always {
  bool await_suspend(std::coroutine_handle<> /*handle*/) { return false; }
  int await_resume() { return 42; }
};

struct Throws : std::suspend_always {
  void await_suspend(std::coroutine_handle<> /*handle*/) { throw 1; }
};

struct Convertible {
  Declines operator co_await() && { return {}; }
};

Task fetch() {
  memlog::CoroutineScope scope("fetch");
  {
    MEMLOG_SCOPE("body");
    co_await scope.carry(std::suspend_always{});
    churn(1);
  }
  const int answer = co_await scope.carry(Convertible{});
  CHECK(answer == 42);
  try {
    co_await scope.carry(Throws{});
  } catch (int) {
    churn(2);
  }
  {
    const auto away = scope.suspended();
    co_yield 1;
  }
  churn(2);
}

int main() {
  Task finished, abandoned;
  {
    MEMLOG_SCOPE("request");
    finished = fetch();
    abandoned = fetch();
    churn(8);
  }
  std::thread([&] {
    MEMLOG_SCOPE("worker");
    finished.handle.resume();
    churn(16);
  }).join();

  MEMLOG_SCOPE("a");
  MEMLOG_SCOPE("b");
  MEMLOG_SCOPE("c");
  MEMLOG_SCOPE("d");
  finished.handle.resume();
  CHECK(finished.handle.done());
  finished.handle.destroy();
  abandoned.handle.destroy();
  churn(32);

  MEMLOG_SCOPE("queued");
  const std::function<void(int)> job = memlog::with_current_context([](int count) mutable { churn(count); });
  std::thread([&] {
    MEMLOG_SCOPE("pool");
    job(64);
    churn(128);
  }).join();
}
