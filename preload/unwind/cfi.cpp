#include "unwind/cfi.h"

namespace memlog::unwind {
namespace {

using Kind = RegisterRule::Kind;

// The DW_CFA_ opcodes. The first three keep an operand in their low six bits.
enum Opcode : uint8_t {
  advance_loc = 0x40,
  offset = 0x80,
  restore_short = 0xc0,
  nop = 0x00,
  set_loc,
  advance_loc1,
  advance_loc2,
  advance_loc4,
  offset_extended,
  restore_extended,
  undefined,
  same_value,
  in_register,
  remember_state,
  restore_state,
  def_cfa,
  def_cfa_register,
  def_cfa_offset,
  def_cfa_expression,
  expression,
  offset_extended_sf,
  def_cfa_sf,
  def_cfa_offset_sf,
  val_offset,
  val_offset_sf,
  val_expression,
  negate_ra_state_with_pc = 0x2c,
  negate_ra_state,
  gnu_args_size,
  gnu_negative_offset_extended,
};

int32_t narrowed(uint64_t value, ByteReader& in) {
  const auto narrow = static_cast<int32_t>(value);
  if (static_cast<uint64_t>(narrow) != value) in.fail();
  return narrow;
}

uint32_t register_operand(ByteReader& in) {
  const uint64_t number = in.uleb();
  if (number < arch::register_count) return static_cast<uint32_t>(number);
  in.fail();
  return 0;
}

}  // namespace

const CfiRow* CfiInterpreter::row_in(uintptr_t entry, Bounds bounds, uintptr_t pc) {
  if (!read_frame_description(entry, bounds, description_) ||
      pc - description_.function_start >= description_.function_bytes)
    return nullptr;
  if (description_.return_register >= arch::register_count) return nullptr;
  row_ = {};
  row_.is_signal_frame = description_.is_signal_frame;
  row_.return_register = static_cast<uint32_t>(description_.return_register);
  row_.expression_base = description_.instructions.position();
  location_ = description_.function_start;
  remembered_count_ = 0;
  initial_row_ = row_;
  if (!run(description_.initial_instructions, pc)) return nullptr;
  initial_row_ = row_;
  return run(description_.instructions, pc) ? &row_ : nullptr;
}

bool CfiInterpreter::run(ByteReader in, uintptr_t pc) {
  while (!in.at_end() && location_ <= pc) {
    const uint64_t opcode = in.fixed<uint8_t>();
    const uint64_t operand = opcode & 0x3f;
    switch (opcode & 0xc0) {
      case advance_loc: location_ += operand * description_.code_alignment; break;
      case offset: set_rule(operand, Kind::at_offset, in.uleb() * description_.data_alignment, in); break;
      case restore_short: restore(operand); break;
      default: run_extended(opcode, in);
    }
  }
  return !in.failed();
}

void CfiInterpreter::run_extended(uint64_t opcode, ByteReader& in) {
  const uint64_t factor = description_.data_alignment;
  // Reads the register's number before the operand that follows it.
  const auto rule = [&](Kind kind, auto read_value) {
    const uint64_t number = in.uleb();
    set_rule(number, kind, read_value(), in);
  };
  switch (opcode) {
    case nop:
    case negate_ra_state_with_pc:
    case negate_ra_state: break;  // Every return address has its signature stripped, signed or not.
    case gnu_args_size: in.uleb(); break;
    case set_loc: location_ = in.pointer(description_.pointer_encoding); break;
    case advance_loc1: location_ += in.fixed<uint8_t>() * description_.code_alignment; break;
    case advance_loc2: location_ += in.fixed<uint16_t>() * description_.code_alignment; break;
    case advance_loc4: location_ += in.fixed<uint32_t>() * description_.code_alignment; break;
    case offset_extended: rule(Kind::at_offset, [&] { return in.uleb() * factor; }); break;
    case offset_extended_sf: rule(Kind::at_offset, [&] { return in.sleb() * factor; }); break;
    case gnu_negative_offset_extended: rule(Kind::at_offset, [&] { return 0 - in.uleb() * factor; }); break;
    case val_offset: rule(Kind::is_offset, [&] { return in.uleb() * factor; }); break;
    case val_offset_sf: rule(Kind::is_offset, [&] { return in.sleb() * factor; }); break;
    case in_register: rule(Kind::in_register, [&] { return in.uleb(); }); break;
    case expression: rule(Kind::at_expression, [&] { return skip_expression(in); }); break;
    case val_expression: rule(Kind::is_expression, [&] { return skip_expression(in); }); break;
    case undefined: set_rule(in.uleb(), Kind::undefined, 0, in); break;
    case same_value: set_rule(in.uleb(), Kind::same, 0, in); break;
    case restore_extended: restore(in.uleb()); break;
    case remember_state:
      if (remembered_count_ == max_remembered_rows) return in.fail();
      remembered_[remembered_count_++] = row_;
      break;
    case restore_state:
      if (remembered_count_ == 0) return in.fail();
      row_ = remembered_[--remembered_count_];
      break;
    case def_cfa:
    case def_cfa_sf:
    case def_cfa_register:
      row_.cfa_is_expression = false;
      row_.cfa_register = register_operand(in);
      if (opcode == def_cfa_register) break;
      [[fallthrough]];
    case def_cfa_offset:
    case def_cfa_offset_sf:
      row_.cfa_offset =
          narrowed(opcode == def_cfa || opcode == def_cfa_offset ? in.uleb() : in.sleb() * factor, in);
      break;
    case def_cfa_expression:
      row_.cfa_is_expression = true;
      row_.cfa_expression = narrowed(skip_expression(in), in);
      break;
    default: in.fail();
  }
}

/// Rules for vector registers and the like are read and dropped: no frame is found through them.
void CfiInterpreter::set_rule(uint64_t number, Kind kind, uint64_t value, ByteReader& in) {
  if (number >= arch::register_count) return;
  const bool is_lost = kind == Kind::in_register && value >= arch::register_count;
  row_.registers[number] = {is_lost ? Kind::undefined : kind, narrowed(value, in)};
}

void CfiInterpreter::restore(uint64_t number) {
  if (number < arch::register_count) row_.registers[number] = initial_row_.registers[number];
}

uint64_t CfiInterpreter::skip_expression(ByteReader& in) const {
  const uint64_t where = in.position() - row_.expression_base;
  in.skip(in.uleb());
  return where;
}

}  // namespace memlog::unwind
