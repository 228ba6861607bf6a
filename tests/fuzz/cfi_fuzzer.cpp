// Malformed unwind information must end a stack: no read outside it, no fault, no endless loop.
#include <cstring>
#include <iterator>
#include <string_view>
#include <vector>

#include "os/memory.h"
#include "unwind/modules.h"
#include "unwind/walker.h"

namespace {

using namespace memlog;

alignas(4096) uintptr_t stack[512];

void append_u32(std::vector<uint8_t>& bytes, size_t value) {
  for (int shift = 0; shift < 32; shift += 8) bytes.push_back(static_cast<uint8_t>(value >> shift));
}

/// A valid table, CIE and FDE around `instructions`, for a function of 4096 bytes at the table's own address.
std::vector<uint8_t> wrapped(std::basic_string_view<uint8_t> instructions) {
  constexpr size_t cie_at = 20;
  constexpr size_t fde_at = cie_at + 22;
  std::vector<uint8_t> bytes = {1, 0x1b, 0x03, 0x3b};
  for (const size_t field : {size_t{0}, size_t{1}, size_t{0}, fde_at, size_t{18}, size_t{0}})
    append_u32(bytes, field);
  bytes.insert(bytes.end(),
               {1, 'z', 'R', 0, 1, 0x78, arch::return_register, 1, 0x1b,  // Version 1, pc-relative.
                0x0c, arch::sp_register, 8, 0x80 | arch::return_register, 1});
  for (const size_t field : {13 + instructions.size(), fde_at + 4 - cie_at, 0 - (fde_at + 8), size_t{4096}}) {
    append_u32(bytes, field);
  }
  bytes.push_back(0);
  bytes.insert(bytes.end(), instructions.begin(), instructions.end());
  return bytes;
}

bool unwind_once(const std::vector<uint8_t>& section, size_t pc_offset) {
  // A copy of the exact size, so that ASan sees a read one byte past it.
  const std::vector<uint8_t> exact(section.begin(), section.end());
  const auto start = reinterpret_cast<uintptr_t>(exact.data());
  static unwind::CfiInterpreter interpreter;
  const unwind::CfiRow* row = interpreter.row_for(start, {start, start + exact.size()}, start + pc_offset);
  if (row == nullptr) return false;
  unwind::simplified(*row);
  arch::Registers registers{};
  for (uintptr_t& value : registers.values) value = reinterpret_cast<uintptr_t>(&stack[256]);
  unwind::CheckedMemory memory;
  unwind::apply_row(*row, registers, memory);
  return true;
}

}  // namespace

// The kernel would also call ASan's poisoned bytes readable.
bool os::is_readable(uintptr_t address) {
  return address - reinterpret_cast<uintptr_t>(stack) < sizeof stack;
}
void* os::map_private(size_t /*size_bytes*/) { return nullptr; }
uint64_t unwind::build_hash_at(uintptr_t /*pc*/) { return 0; }

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  for (size_t i = 0; i < std::size(stack); ++i) stack[i] = reinterpret_cast<uintptr_t>(&stack[i * 7 % 512]);
  if (!unwind_once(wrapped({}), 0)) __builtin_trap();
  return 0;
}

/// The first byte is the address to ask about. The second is how many pairs follow that each change one byte
/// of the valid wrapping. The rest are the instructions.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2 || size < 2 + 2 * size_t{data[1]}) return 0;
  const size_t changes_end = 2 + 2 * size_t{data[1]};
  std::vector<uint8_t> section = wrapped({data + changes_end, size - changes_end});
  for (size_t i = 2; i < changes_end; i += 2) section[data[i] % section.size()] = data[i + 1];
  unwind_once(section, size_t{data[0]} * 16);
  return 0;
}
