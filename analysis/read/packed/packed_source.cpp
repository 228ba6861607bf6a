#include "read/packed/packed_source.h"

#include "read/banner.h"
#include "read/limits.h"
#include "read/packed/block_decoder.h"

namespace memlog {
namespace {

class PackedSource final : public Source {
 public:
  explicit PackedSource(InputFile input) : Source(std::move(input)) {
    const std::string start = file().text_at(0, packed::banner.size());
    refuse_if_newer(file(), version_in(start, packed::banner_prefix), packed::version);
    try {
      origin_ = packed::Decompressor(file()).origin();
    } catch (const packed::Unreadable&) {
      origin_ = {};  // A pass will meet the same fault, and report it.
    }
  }

  [[nodiscard]] Origin origin() const override {
    Origin origin{origin_.run_id, static_cast<uint32_t>(origin_.creator_pid), origin_.start_realtime_ns};
    if (origin_.interval_ns != 0) origin.interval_ns = std::min(origin_.interval_ns, limits::max_time_ns);
    origin.past = origin_.past();
    origin.has_addresses = false;
    return origin;
  }

  [[nodiscard]] uint64_t last_time_ns() const override {
    return std::min(origin_.duration_ns, limits::max_time_ns);
  }

  void rewind(EventWriter& /*out*/) override {
    pass_.reset();
    summary_ = {};
    has_ended_ = false;
  }

  std::optional<uint64_t> read_until(uint64_t limit_ns, EventWriter& out) override {
    if (has_ended_) return std::nullopt;
    try {
      if (!pass_) summary_ = pass_.emplace(file(), out).preface.summary;
      if (const auto next_ns = pass_->decoder.read_until(limit_ns)) return next_ns;
      pass_->in.expect_end();
    } catch (const packed::Unreadable& fault) {
      summary_.lost_events = true;
      summary_.warnings.push_back(file().path().string() + " " + fault.what() +
                                  "; the report covers the whole blocks of events before that");
    }
    pass_.reset();
    has_ended_ = true;
    return std::nullopt;
  }

  void summarize(Findings& findings) const override {
    if (!summary_.complete) findings.raise(Findings::Severity::incomplete);
    if (summary_.lost_events) findings.raise(Findings::Severity::lost_events);
    if (summary_.heap_untraced) findings.set_heap_untraced();
    for (const std::string& warning : summary_.warnings) findings.repeat(warning);
  }

 private:
  struct Pass {
    Pass(const InputFile& file, EventWriter& out)
        : in(file), preface(packed::read_preface(in, out.interner(), &file)), decoder(preface, in, out) {}

    packed::Decompressor in;
    packed::Preface preface;
    packed::BlockDecoder decoder;
  };

  packed::PackedOrigin origin_;
  std::optional<Pass> pass_;
  PassSummary summary_;
  bool has_ended_ = false;
};

}  // namespace

bool is_packed_log(std::string_view start) { return could_have_banner(start, packed::banner_prefix); }

std::unique_ptr<Source> open_packed_log(InputFile file) {
  return std::make_unique<PackedSource>(std::move(file));
}

}  // namespace memlog
