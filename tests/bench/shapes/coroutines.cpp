// Ten thousand coroutines take turns to allocate, each on a small stack of its own.
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace context = boost::context;

[[gnu::noinline]] size_t handle(int request) {
  char buffer[5000];
  std::snprintf(buffer, sizeof buffer, "/a/path/long/enough/for/the/heap/%d", request);
  std::map<std::string, std::vector<int>> fields;
  fields[buffer].assign(4, request);
  return fields.size();
}

int main() {
  size_t total = 0;
  std::vector<context::fiber> fibers;
  for (int i = 0; i < 10'000; ++i) {
    fibers.emplace_back(std::allocator_arg, context::fixedsize_stack(32 << 10),
                        [&](context::fiber&& scheduler) {
                          for (int request = 0; request < 100; ++request) {
                            total += handle(request);
                            scheduler = std::move(scheduler).resume();
                          }
                          return std::move(scheduler);
                        });
  }
  while (fibers.back()) {
    for (context::fiber& fiber : fibers) fiber = std::move(fiber).resume();
  }
  std::printf("%zu\n", total);
}
