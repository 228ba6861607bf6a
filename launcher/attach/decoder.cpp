#include "launcher/attach/decoder.h"

#include <capstone/capstone.h>

#include <span>

#include "launcher/attach/target.h"

namespace memlog::launcher {
namespace {

using Kind = Instruction::Kind;

class Disassembler {
 public:
  Disassembler() {
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle_) != CS_ERR_OK)
      throw Obstacle("the Capstone library was built without x86-64");
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    instruction_ = cs_malloc(handle_);
  }
  ~Disassembler() {
    cs_free(instruction_, 1);
    cs_close(&handle_);
  }
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;

  /// Valid until the next call.
  const cs_insn* first_of(std::string_view code, uint64_t address) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(code.data());
    size_t size_bytes = code.size();
    return cs_disasm_iter(handle_, &bytes, &size_bytes, &address, instruction_) ? instruction_ : nullptr;
  }

  [[nodiscard]] bool is_relative_branch() const {
    return cs_insn_group(handle_, instruction_, CS_GRP_BRANCH_RELATIVE);
  }

 private:
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
};

Instruction relative_branch(const cs_insn& decoded) {
  const cs_x86& parts = decoded.detail->x86;
  const bool is_near = parts.opcode[0] == 0x0f;
  const unsigned opcode = parts.opcode[is_near ? 1 : 0];
  const bool has_condition = (opcode & 0xf0U) == (is_near ? 0x80U : 0x70U);
  return {.kind = decoded.id == X86_INS_CALL  ? Kind::call
                  : decoded.id == X86_INS_JMP ? Kind::jump
                  : has_condition             ? Kind::branch
                                              : Kind::short_branch,
          .size_bytes = decoded.size,
          .target = static_cast<uintptr_t>(parts.operands[0].imm),
          .condition = static_cast<uint8_t>(opcode & 0x0fU)};
}

}  // namespace

std::optional<Instruction> decode(std::string_view code, uintptr_t address) {
  static Disassembler disassembler;
  const cs_insn* decoded = disassembler.first_of(code, address);
  if (decoded == nullptr) return std::nullopt;
  if (disassembler.is_relative_branch()) return relative_branch(*decoded);

  Instruction instruction{.size_bytes = decoded->size};
  if (decoded->id == X86_INS_NOP) instruction.kind = Kind::filler;
  if (decoded->id == X86_INS_INT3) instruction.kind = Kind::breakpoint;
  if (decoded->id == X86_INS_CALL) instruction.kind = Kind::other_call;
  const cs_x86& parts = decoded->detail->x86;
  for (const cs_x86_op& operand : std::span(parts.operands, parts.op_count)) {
    if (operand.type != X86_OP_MEM || operand.mem.base != X86_REG_RIP) continue;
    instruction.kind = decoded->id == X86_INS_CALL ? Kind::call_through_memory : Kind::relative_memory;
    instruction.target = address + decoded->size + static_cast<uintptr_t>(operand.mem.disp);
    // Capstone 4 misplaces the distance after some prefixes, so it must be seen to follow the ModRM byte.
    instruction.distance_offset = parts.encoding.modrm_offset + size_t{1};
    if (!code.substr(instruction.distance_offset)
             .starts_with(bytes_of(static_cast<int32_t>(operand.mem.disp))))
      return std::nullopt;
  }
  return instruction;
}

}  // namespace memlog::launcher
