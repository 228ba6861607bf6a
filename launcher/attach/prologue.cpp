#include "launcher/attach/prologue.h"

#include <utility>

namespace memlog::launcher {
namespace {

using Kind = Instruction::Kind;

std::optional<std::string> distance(uintptr_t from, uintptr_t to) {
  const auto wide = static_cast<int64_t>(to - from);
  if (!std::in_range<int32_t>(wide)) return std::nullopt;
  return std::string(bytes_of(static_cast<int32_t>(wide)));
}

std::string within_reach(std::optional<std::string> code) {
  if (!code) throw Obstacle("its module is too large to jump across");
  return std::move(*code);
}

/// A call that seems to have been made from the function, so that unwinding finds its way: push the address
/// that follows `jump_code`, and jump.
std::string call_returning_to(uintptr_t return_address, const std::string& jump_code) {
  return "\xff\x35" + std::string(bytes_of(static_cast<int32_t>(jump_code.size()))) + jump_code +
         std::string(bytes_of(return_address));
}
constexpr size_t push_bytes = 6;

}  // namespace

std::optional<std::string> jump(uintptr_t from, uintptr_t to) {
  const std::optional<std::string> field = distance(from + jump_bytes, to);
  return field ? std::optional("\xe9" + *field) : std::nullopt;
}

Prologue::Prologue(Range function, std::string_view code) : address_(function.start) {
  while (bytes_.size() < jump_bytes) take(code, function.size_bytes);
  // Past an instruction that is newer than the disassembler, any byte may begin one.
  bool is_lost = false;
  for (size_t offset = 0; offset < std::min(function.size_bytes, code.size());) {
    const std::optional<Instruction> instruction = decode(code.substr(offset), address_ + offset);
    if (instruction && instruction->goes_to_target() && instruction->target > address_ &&
        instruction->target < address_ + jump_bytes)
      throw Obstacle("it jumps back into its first instructions");
    is_lost |= !instruction;
    offset += instruction && !is_lost ? instruction->size_bytes : 1;
  }
}

void Prologue::take(std::string_view code, size_t function_bytes) {
  const size_t offset = bytes_.size();
  const std::optional<Instruction> instruction = decode(code.substr(offset), address_ + offset);
  if (!instruction) throw Obstacle("it begins with an instruction that is not known");
  const Kind kind = instruction->kind;
  // Hand-written code may have no size, and is then taken to be long enough.
  const bool is_beyond = function_bytes != 0 && offset >= function_bytes;
  if (is_beyond && kind != Kind::filler && kind != Kind::breakpoint)
    throw Obstacle("it is shorter than a jump");
  if (!is_beyond && kind == Kind::breakpoint) throw Obstacle("a breakpoint or a probe is set on it");
  if (kind == Kind::short_branch) throw Obstacle("it begins with a jump that has no long form");
  if (kind == Kind::other_call) throw Obstacle("it begins with a call through a register");
  instructions_[offset] = *instruction;
  bytes_ += code.substr(offset, instruction->size_bytes);
}

std::optional<uintptr_t> Prologue::forwarded_to(Range function, std::string_view code) {
  const std::optional<Instruction> first = decode(code, function.start);
  return first && first->kind == Kind::jump ? std::optional(first->target) : std::nullopt;
}

std::string Prologue::moved(size_t offset, const Instruction& instruction, uintptr_t address) const {
  std::string code = bytes_.substr(offset, instruction.size_bytes);
  const uintptr_t next = address_ + offset + instruction.size_bytes;
  const auto distance_from = [&](uintptr_t end) { return within_reach(distance(end, instruction.target)); };
  switch (instruction.kind) {
    case Kind::relative_memory:
      return code.replace(instruction.distance_offset, 4, distance_from(address + code.size()));
    case Kind::jump: return within_reach(jump(address, instruction.target));
    case Kind::branch:
      return std::string{'\x0f', static_cast<char>(0x80 | instruction.condition)} +
             distance_from(address + 6);
    case Kind::call:
      return call_returning_to(next, within_reach(jump(address + push_bytes, instruction.target)));
    case Kind::call_through_memory:
      return call_returning_to(next, "\xff\x25" + distance_from(address + push_bytes + 6));
    default: return code;
  }
}

Prologue::Moved Prologue::move_to(uintptr_t address) const {
  Moved result;
  for (const auto& [offset, instruction] : instructions_) {
    const uintptr_t place = address + result.code.size();
    if (offset != 0) result.places[address_ + offset] = place;
    result.code += moved(offset, instruction, place);
  }
  result.code += within_reach(jump(address + result.code.size(), address_ + bytes_.size()));
  return result;
}

}  // namespace memlog::launcher
