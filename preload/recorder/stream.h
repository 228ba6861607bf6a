// What one thread records with: a writer, the definitions that it has logged, and its time marks.
#pragma once

#include "log/writer.h"
#include "recorder/definitions.h"
#include "recorder/process.h"

namespace memlog {

class Stream {
 public:
  /// Null if there is no memory.
  static Stream* create();

  /// Starts to write for the calling thread.
  void begin_thread(uint32_t serial, uint32_t tid);

  // Nearly every event takes these two, which call nothing. False means that allocation() or free() must do
  // it.

  /// `scope` is a reference so that it takes no register until it is compared.
  [[gnu::always_inline]] bool try_allocation(uintptr_t address, uint64_t size_bytes, unwind::Caller caller,
                                             const Name* const& scope) {
    if (!is_ready() || scope != quick_scope_ || !format::fits_short_allocation(address, size_bytes, 0))
        [[unlikely]]
      return false;
    const uint32_t stack = definitions_.remembered_stack_of(caller);
    if (!format::fits_short_allocation(address, size_bytes, stack)) [[unlikely]]
      return false;
    writer_.put(ShortAllocation{address, static_cast<uint32_t>(size_bytes), stack});
    return true;
  }

  [[gnu::always_inline]] bool try_free(uintptr_t address) {
    if (!is_ready() || !format::fits_short_free(address)) [[unlikely]]
      return false;
    writer_.put(ShortFree{address});
    return true;
  }

  /// Has try_allocation() fail at once, until the next allocation(). It would only find a stack that it can't
  /// use, and leave it to be found again.
  void expect_script_frames() { quick_scope_ = reinterpret_cast<const Name*>(this); }

  /// After mark_if_due().
  void allocation(uintptr_t address, uint64_t size_bytes, uint32_t stack, const Name* scope);
  void free(uintptr_t address);

  /// A free that takes the place of the last order(), for calls that may turn out not to free.
  [[gnu::always_inline]] void ordered_free(uintptr_t address) {
    if (!format::fits_short_free(address)) [[unlikely]]
      return write(format::WideFree{address});
    writer_.put_ordered(ShortFree{address});
  }

  /// Comes before an event first touches the log: a time mark also finds a block of SIGBUS that no hook saw.
  void mark_if_due() {
    if (!tick_.is_same_tick() && tick_.read_ns() >= next_mark_ns_) [[unlikely]]
      mark_interval();
  }

  /// Gives the records that follow their place in order and in time.
  void order() {
    mark_if_due();
    writer_.order();
  }
  /// The same, with the time to the nanosecond.
  void mark_exact_time();

  template <class Record>
  void write(const Record& record) {
    writer_.write(record);
  }

  template <class Record>
  [[gnu::noinline]] void write_in_order(const Record& record) {
    order();
    write(record);
  }

  /// For records that carry their own time.
  template <class Record, class... Fields>
  void write_now(Fields... fields) {
    writer_.order();
    const uint64_t now_ns = os::now_ns();
    if (now_ns >= next_mark_ns_) [[unlikely]]
      mark_interval();
    writer_.write_timed<Record>(now_ns - process.start_monotonic_ns, fields...);
  }

  [[gnu::always_inline]] void set_scope(const Name* scope) {
    if (scope != scope_) [[unlikely]]
      change_scope(scope);
  }

  void notice(format::NoticeCode code, std::string_view text) {
    write(format::Notice{static_cast<uint64_t>(code), text});
  }
  void record_rss();
  void record_thread_name();
  void seal() { writer_.seal(); }
  void abandon() { writer_.abandon(); }

  Definitions& definitions() { return definitions_; }

  /// What threads.h keeps to hand streams out.
  struct Tenancy {
    /// Set while a hook writes. Only the thread and its signal handlers look at it.
    volatile bool is_held = false;
    uint32_t generation = 0;
    Stream* next_of_thread = nullptr;
    Stream* next_of_process = nullptr;
    Stream* next_leaving = nullptr;
    std::atomic<uint32_t> tid = 0;  ///< Changed by the one thread that finds the last one dead.
    std::atomic<bool> is_leaving = false;
  } tenancy;

 private:
  struct ShortAllocation {
    uintptr_t address;
    uint32_t size_bytes;
    uint32_t stack;
    [[gnu::always_inline]] uint8_t operator()(format::HeapCoder& coder, uint8_t*& out) const {
      return coder.put_allocation(out, address, size_bytes, stack);
    }
  };

  struct ShortFree {
    uintptr_t address;
    [[gnu::always_inline]] uint8_t operator()(format::HeapCoder& coder, uint8_t*& out) const {
      return coder.put_free(out, address);
    }
  };

  Stream(uintptr_t* storage, uint32_t max_frames) : definitions_(writer_, storage, max_frames) {}

  [[nodiscard, gnu::always_inline]] bool is_ready() const {
    if (!tick_.is_same_tick()) [[unlikely]]
      return false;
    return writer_.can_put();
  }
  void mark_interval();
  void change_scope(const Name* scope);

  // What every event reads lies together, up to the start of definitions_.
  uint64_t next_mark_ns_ = 0;  ///< On the monotonic clock.
  os::TickWatch tick_;
  const Name* quick_scope_ = nullptr;  ///< scope_, or no scope at all.
  log::Writer writer_;
  Definitions definitions_;
  const Name* scope_ = nullptr;
  uint32_t thread_serial_ = 0;
  uint32_t tid_ = 0;
  os::Text<16> thread_name_;
};

}  // namespace memlog
