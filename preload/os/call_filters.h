// Copies of the seccomp filters that the program has installed. Once there is one, os::call runs them first,
// and fails with EPERM instead of making a call that they might kill the process for.
#pragma once

#include <linux/filter.h>

#include <array>
#include <cstdint>
#include <span>

namespace memlog::os {

struct SystemCall {
  long number;
  std::array<long, 6> arguments{};
};

enum class Verdict : uint8_t { allowed, fails, fatal };

/// What one filter does to a call. One that the kernel would refuse to install allows everything.
Verdict verdict_of(std::span<const sock_filter> filter, const SystemCall& call);

/// The worst of the known filters' verdicts. Filters of single threads are taken to hold for all.
Verdict verdict_on(const SystemCall& call);

struct KnownFilter;

/// Null if there is no memory for a copy, and every call is then refused.
KnownFilter* add_filter(std::span<const sock_filter> filter);
/// For one that the kernel has not accepted.
void drop_filter(KnownFilter& filter);

}  // namespace memlog::os
