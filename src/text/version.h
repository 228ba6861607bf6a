// The product's version. The Makefile reads it from here.
#pragma once

namespace memlog::text {

inline constexpr char version[] = "1.0.0";

}  // namespace memlog::text
