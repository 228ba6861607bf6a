#include "unwind/expression.h"

namespace memlog::unwind {
namespace {

// The DW_OP_ opcodes.
// clang-format off
enum Opcode : uint8_t {
  addr = 0x03, deref = 0x06,
  const1u = 0x08, const1s, const2u, const2s, const4u, const4s, const8u, const8s, constu, consts,
  dup, drop, over, pick, swap, rot,
  abs = 0x19, bit_and, div, minus, mod, mul, neg, bit_not, bit_or, plus, plus_uconst, shl, shr, shra, bit_xor,
  bra = 0x28, eq, ge, gt, le, lt, ne, skip,
  lit0 = 0x30, lit31 = 0x4f, reg0 = 0x50, reg31 = 0x6f, breg0 = 0x70, breg31 = 0x8f,
  regx = 0x90, bregx = 0x92, deref_size = 0x94, nop = 0x96,
};
// clang-format on

std::optional<uint64_t> apply(uint64_t opcode, uint64_t a, uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  switch (opcode) {
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case plus: return a + b;
    case minus: return a - b;
    case mul: return a * b;
    case div:
      if (b == 0) return std::nullopt;
      return signed_b == -1 ? 0 - a : static_cast<uint64_t>(signed_a / signed_b);
    case mod: return b == 0 ? std::nullopt : std::optional(a % b);
    case shl: return b < 64 ? a << b : 0;
    case shr: return b < 64 ? a >> b : 0;
    case shra: return static_cast<uint64_t>(signed_a >> (b < 64 ? b : 63));
    case eq: return a == b;
    case ne: return a != b;
    case ge: return signed_a >= signed_b;
    case gt: return signed_a > signed_b;
    case le: return signed_a <= signed_b;
    case lt: return signed_a < signed_b;
    default: return std::nullopt;
  }
}

/// Any fault fails the reader, which ends the run.
class Machine {
 public:
  Machine(ByteReader code, const arch::Registers& registers, CheckedMemory& memory)
      : start_(code), in_(code), registers_(registers), memory_(memory) {}

  std::optional<uintptr_t> run(std::optional<uintptr_t> pushed) {
    constexpr unsigned max_steps = 256;
    if (pushed) push(*pushed);
    for (unsigned steps = 0; !in_.at_end(); ++steps) {
      if (steps == max_steps) return std::nullopt;
      step(in_.fixed<uint8_t>());
    }
    const uint64_t result = pop();
    return in_.failed() ? std::nullopt : std::optional(result);
  }

 private:
  void step(uint64_t opcode) {
    if (opcode >= lit0 && opcode <= lit31) return push(opcode - lit0);
    if (opcode >= reg0 && opcode <= reg31) return push(value_of(opcode - reg0));
    if (opcode >= breg0 && opcode <= breg31) return push_relative(opcode - breg0);
    switch (opcode) {
      case nop: return;
      case addr:
      case const8u:
      case const8s: return push(in_.fixed<uint64_t>());
      case const1u: return push(in_.fixed<uint8_t>());
      case const1s: return push(in_.fixed<int8_t>());
      case const2u: return push(in_.fixed<uint16_t>());
      case const2s: return push(in_.fixed<int16_t>());
      case const4u: return push(in_.fixed<uint32_t>());
      case const4s: return push(in_.fixed<int32_t>());
      case constu: return push(in_.uleb());
      case consts: return push(in_.sleb());
      case regx: return push(value_of(in_.uleb()));
      case bregx: return push_relative(in_.uleb());
      case deref: return load(sizeof(uintptr_t));
      case deref_size: return load(in_.fixed<uint8_t>());
      case dup: return push(peek(0));
      case over: return push(peek(1));
      case pick: return push(peek(in_.fixed<uint8_t>()));
      case drop: pop(); return;
      case swap: return sink_top(1);
      case rot: return sink_top(2);
      case abs: return push(static_cast<int64_t>(peek(0)) < 0 ? 0 - pop() : pop());
      case neg: return push(0 - pop());
      case bit_not: return push(~pop());
      case plus_uconst: return push(pop() + in_.uleb());
      case skip: return jump(true);
      case bra: return jump(pop() != 0);
      default: return combine(opcode);
    }
  }

  void combine(uint64_t opcode) {
    const uint64_t second = pop();
    const std::optional<uint64_t> result = apply(opcode, pop(), second);
    if (!result) in_.fail();
    push(result.value_or(0));
  }

  void push(uint64_t value) {
    if (depth_ == max_depth) return in_.fail();
    stack_[depth_++] = value;
  }

  uint64_t peek(uint64_t below_top) {
    if (below_top < depth_) return stack_[depth_ - 1 - below_top];
    in_.fail();
    return 0;
  }

  uint64_t pop() {
    const uint64_t value = peek(0);
    if (depth_ > 0) --depth_;
    return value;
  }

  void sink_top(unsigned places) {
    if (places >= depth_) return in_.fail();
    const uint64_t top = peek(0);
    for (unsigned i = 0; i < places; ++i) stack_[depth_ - 1 - i] = stack_[depth_ - 2 - i];
    stack_[depth_ - 1 - places] = top;
  }

  uint64_t value_of(uint64_t number) {
    if (number < arch::register_count) return registers_.values[number];
    const uint64_t value = arch::constant_register(number);
    if (value == 0) in_.fail();
    return value;
  }

  void push_relative(uint64_t number) { push(value_of(number) + in_.sleb()); }

  /// The bytes must lie within one aligned word.
  void load(uint64_t size_bytes) {
    const uint64_t address = pop();
    const uint64_t lead_bytes = address % sizeof(uintptr_t);
    uintptr_t word = 0;
    const bool fits = size_bytes > 0 && lead_bytes + size_bytes <= sizeof word;
    if (!fits || !memory_.read(address - lead_bytes, word)) return in_.fail();
    push((word >> (8 * lead_bytes)) & (UINT64_MAX >> (64 - 8 * size_bytes)));
  }

  void jump(bool taken) {
    const uint64_t distance = in_.fixed<int16_t>();
    if (!taken || in_.failed()) return;
    const uint64_t target = in_.position() - start_.position() + distance;
    in_ = start_;
    in_.skip(target);
  }

  static constexpr unsigned max_depth = 16;

  ByteReader start_;
  ByteReader in_;
  const arch::Registers& registers_;
  CheckedMemory& memory_;
  uint64_t stack_[max_depth] = {};
  unsigned depth_ = 0;
};

}  // namespace

std::optional<uintptr_t> evaluate(ByteReader code, std::optional<uintptr_t> pushed,
                                  const arch::Registers& registers, CheckedMemory& memory) {
  return Machine(code, registers, memory).run(pushed);
}

}  // namespace memlog::unwind
