// Moving a function's first instructions, judged by running them, and the reasons for a refusal.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "launcher/attach/obstacles.h"
#include "launcher/attach/prologue.h"

namespace memlog::launcher {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

#ifdef __x86_64__
/// Calls the function's moved form, with breakpoints in the place of the jump. Code after it is in `rest`.
int call_moved(const std::string& function, int argument, const std::string& rest = "") {
  constexpr size_t half_bytes = 2048;
  auto* page = static_cast<char*>(
      mmap(nullptr, 2 * half_bytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  (function + rest).copy(page, half_bytes);
  const Prologue prologue({address_of(page), function.size()}, {page, half_bytes});
  prologue.move_to(address_of(page + half_bytes)).code.copy(page + half_bytes, half_bytes);
  std::fill_n(page, jump_bytes, '\xcc');
  const int result = reinterpret_cast<int (*)(int)>(page + half_bytes)(argument);
  munmap(page, 2 * half_bytes);
  return result;
}

TEST(MovedPrologue, reads_the_same_memory) {
  EXPECT_EQ(call_moved("\x8b\x05\x01\0\0\0\xc3"s, 0, "\x2a\0\0\0"s), 42);  // mov 1(%rip), %eax; ret
  // movd 5(%rip), %xmm0; movd %xmm0, %eax; ret
  EXPECT_EQ(call_moved("\x66\x0f\x6e\x05\x05\0\0\0\x66\x0f\x7e\xc0\xc3"s, 0, "\x2b\0\0\0"s), 43);
  EXPECT_EQ(call_moved("\x6b\x05\x01\0\0\0\x03\xc3"s, 0, "\x07\0\0\0"s), 21);  // imul $3, 1(%rip), %eax; ret
}

TEST(MovedPrologue, branches_the_same_way) {
  const std::string ends = "\xb8\x01\0\0\0\xc3\xb8\x02\0\0\0\xc3"s;  // return 1; return 2
  for (const std::string& branch : {"\x74\x06"s, "\x0f\x84\x06\0\0\0"s}) {
    EXPECT_EQ(call_moved("\x85\xff" + branch + ends, 5), 1);  // test %edi, %edi; je
    EXPECT_EQ(call_moved("\x85\xff" + branch + ends, 0), 2);
  }
  EXPECT_EQ(call_moved("\xeb\x09"s, 0, "\x90\x90\x90" + ends), 2);  // jmp, and padding
}

TEST(MovedPrologue, returns_from_a_call_into_the_function) {
  // call; inc %eax; ret. The callee returns its argument.
  EXPECT_EQ(call_moved("\xe8\x03\0\0\0\xff\xc0\xc3"s, 9, "\x89\xf8\xc3"), 10);
}
#endif

TEST(Prologue, that_cannot_be_moved_is_refused) {
  const auto expect_refusal = [](const std::string& function, const std::string& reason) {
    EXPECT_THAT(
        [&] {
          Prologue({0x1000, function.size()}, function + "\x55\x55\x55\x55\x55");
        },
        ThrowsMessage<Obstacle>(HasSubstr(reason)));
  };
  expect_refusal("\xc3", "shorter than a jump");
  expect_refusal("\x31\xc0\xff\xc0\xff\xcf\x75\xfa\xc3", "jumps back");
  expect_refusal("\x31\xc0\xff\xc0\xff\xcf\x06\x75\xf9\xc3", "jumps back");  // Past an unknown instruction.
  expect_refusal("\xcc\x90\x90\x90\x90\xc3", "breakpoint");
  expect_refusal("\xff\xd7\x90\x90\x90\xc3", "through a register");
  expect_refusal("\xe3\x03\x90\x90\x90\xc3", "no long form");
}

TEST(Denial, says_what_would_help) {
  EXPECT_THAT(reason_for_denial(true, true, 1), HasSubstr("sysctl kernel.yama.ptrace_scope=0"));
  EXPECT_THAT(reason_for_denial(false, true, 1), HasSubstr("another user"));
  EXPECT_THAT(reason_for_denial(true, false, 0), HasSubstr("as root"));
  EXPECT_THAT(reason_for_denial(false, true, 3), HasSubstr("Start it under memlog"));
}

}  // namespace
}  // namespace memlog::launcher
