#include "launcher/attach/remote_tracer.h"

#include <cstring>

namespace memlog::launcher {

RemoteTracer::RemoteTracer(const Memory& memory, const LoadedModule& module)
    : memory_(memory),
      module_(module),
      exports_(memory, module),
      control_address_(exports_.address(patching::control_symbol)) {
  if (control_address_ == 0 || memory.read<uint64_t>(control_address_) != patching::version)
    throw Obstacle(
        "it has the tracer of another version of memlog, which can't be unloaded. Use that version, or "
        "restart it");
  const patching::Control described = control();
  for (patching::Hook* hook : described.hooks) hooks_.push_back(reinterpret_cast<uintptr_t>(hook));
  const uintptr_t first = address_of(described.first_function);
  const size_t stride_bytes = std::max(described.function_stride_bytes, sizeof(patching::Function));
  const std::string table = memory.read_all(first, described.function_count * stride_bytes);
  for (size_t at = 0; at + stride_bytes <= table.size(); at += stride_bytes) {
    patching::Function function{};
    std::memcpy(&function, &table[at], sizeof function);
    functions_.push_back(
        {{function.symbol, strnlen(function.symbol, sizeof function.symbol)}, first + at, function.hook});
  }
}

}  // namespace memlog::launcher
