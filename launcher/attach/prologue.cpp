#include "launcher/attach/prologue.h"

#include <Zydis/Zydis.h>

#include <utility>

namespace memlog::launcher {
namespace {

std::optional<ZydisDecodedInstruction> decode(std::string_view code, size_t offset) {
  ZydisDecoder decoder;
  ZydisDecodedInstruction instruction;
  const std::string_view rest = code.substr(std::min(offset, code.size()));
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, rest.data(), rest.size(), &instruction)))
    return std::nullopt;
  return instruction;
}

bool has_relative_target(const ZydisDecodedInstruction& instruction) { return instruction.raw.imm[0].is_relative != 0; }

/// Of a jump, or of an operand in memory.
uintptr_t target_of(const ZydisDecodedInstruction& instruction, uintptr_t address) {
  const int64_t distance = has_relative_target(instruction) ? instruction.raw.imm[0].value.s : instruction.raw.disp.value;
  return address + instruction.length + static_cast<uintptr_t>(distance);
}

std::optional<std::string> distance(uintptr_t from, uintptr_t to) {
  const auto wide = static_cast<int64_t>(to - from);
  if (!std::in_range<int32_t>(wide)) return std::nullopt;
  return std::string(bytes_of(static_cast<int32_t>(wide)));
}

std::string within_reach(std::optional<std::string> code) {
  if (!code) throw Obstacle("its module is too large to jump across");
  return std::move(*code);
}

/// A call that seems to have been made from the function, so that unwinding finds its way: push the address that
/// follows `jump_code`, and jump.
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
  for (size_t offset = 0; offset < function.size_bytes;) {
    const auto instruction = decode(code, offset);
    if (!instruction) throw Obstacle("it has an instruction that is not known");
    const uintptr_t target = has_relative_target(*instruction) ? target_of(*instruction, address_ + offset) : 0;
    if (target > address_ && target < address_ + jump_bytes) throw Obstacle("it jumps back into its first instructions");
    offset += instruction->length;
  }
}

void Prologue::take(std::string_view code, size_t function_bytes) {
  using Kind = Instruction::Kind;
  const size_t offset = bytes_.size();
  const auto decoded = decode(code, offset);
  if (!decoded) throw Obstacle("it has an instruction that is not known");
  const ZydisMnemonic mnemonic = decoded->mnemonic;
  // Hand-written code may have no size, and is then taken to be long enough.
  const bool is_beyond = function_bytes != 0 && offset >= function_bytes;
  if (is_beyond && mnemonic != ZYDIS_MNEMONIC_NOP && mnemonic != ZYDIS_MNEMONIC_INT3)
    throw Obstacle("it is shorter than a jump");
  if (!is_beyond && mnemonic == ZYDIS_MNEMONIC_INT3) throw Obstacle("a breakpoint or a probe is set on it");

  Instruction instruction{.offset = offset, .size_bytes = decoded->length};
  const bool is_call = mnemonic == ZYDIS_MNEMONIC_CALL;
  if ((decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0) {
    instruction.target = target_of(*decoded, address_ + offset);
    instruction.distance_offset = decoded->raw.disp.offset;
    instruction.condition = decoded->opcode & 0x0f;
    const unsigned row = decoded->opcode & 0xf0U;
    if (!has_relative_target(*decoded)) {
      instruction.kind = is_call ? Kind::call_through_memory : Kind::relative_memory;
    } else if (is_call || mnemonic == ZYDIS_MNEMONIC_JMP) {
      instruction.kind = is_call ? Kind::call : Kind::jump;
    } else if (decoded->meta.category == ZYDIS_CATEGORY_COND_BR && (row == 0x70 || row == 0x80)) {
      instruction.kind = Kind::branch;
    } else {
      throw Obstacle("it begins with a jump that has no long form");
    }
  } else if (is_call) {
    throw Obstacle("it begins with a call through a register");
  }
  instructions_.push_back(instruction);
  bytes_ += code.substr(offset, decoded->length);
}

std::optional<uintptr_t> Prologue::forwarded_to(Range function, std::string_view code) {
  const auto instruction = decode(code, 0);
  if (!instruction || instruction->mnemonic != ZYDIS_MNEMONIC_JMP || !has_relative_target(*instruction))
    return std::nullopt;
  return target_of(*instruction, function.start);
}

std::string Prologue::moved(const Instruction& instruction, uintptr_t address) const {
  using Kind = Instruction::Kind;
  std::string code = bytes_.substr(instruction.offset, instruction.size_bytes);
  const uintptr_t next = address_ + instruction.offset + instruction.size_bytes;
  const auto distance_from = [&](uintptr_t end) { return within_reach(distance(end, instruction.target)); };
  switch (instruction.kind) {
    case Kind::plain: return code;
    case Kind::relative_memory: return code.replace(instruction.distance_offset, 4, distance_from(address + code.size()));
    case Kind::jump: return within_reach(jump(address, instruction.target));
    case Kind::branch: return std::string{'\x0f', static_cast<char>(0x80 | instruction.condition)} + distance_from(address + 6);
    case Kind::call: return call_returning_to(next, within_reach(jump(address + push_bytes, instruction.target)));
    case Kind::call_through_memory: return call_returning_to(next, "\xff\x25" + distance_from(address + push_bytes + 6));
  }
  return code;
}

Prologue::Moved Prologue::move_to(uintptr_t address) const {
  Moved result;
  for (const Instruction& instruction : instructions_) {
    const uintptr_t place = address + result.code.size();
    if (instruction.offset != 0) result.places[address_ + instruction.offset] = place;
    result.code += moved(instruction, place);
  }
  result.code += within_reach(jump(address + result.code.size(), address_ + bytes_.size()));
  return result;
}

}  // namespace memlog::launcher
