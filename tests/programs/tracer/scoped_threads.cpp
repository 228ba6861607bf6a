// Scopes belong to their thread, close when an exception passes, and carry over into a forked child.
// build: -pthread
#include <memlog.h>
#include <unistd.h>

#include <thread>

#include "../marker.h"

static void fail() {
  MEMLOG_SCOPE("failing");
  churn(1);
  throw 0;
}

int main() {
  MEMLOG_SCOPE("main");
  std::thread([] { (void)memlog_enter("left open"); }).join();
  std::thread([] {
    MEMLOG_SCOPE("worker");
    churn(2);
  }).join();
  try {
    fail();
  } catch (int) {
    MEMLOG_SCOPE("recovered");
    churn(4);
  }
  const pid_t child = fork();
  MEMLOG_SCOPE(child == 0 ? "child" : "parent");
  churn(child == 0 ? 8 : 16);
  if (child != 0) await_success(child);
  return 0;
}
