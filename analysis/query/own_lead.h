// Query::may_lead_with_own: whether a report is by tag or by own is known only when its peak is.
//
// So each such question gets a rival by own, and both hear the start of the pass. Once one side is well ahead
// the other is dismissed, and the rest of the pass costs what one question does. Should the run then change
// its habits and the dismissed side win, the pass is repeated.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "query/round.h"

namespace memlog {

class OwnLead {
 public:
  explicit OwnLead(Attributor& attributor) : attributor_(attributor) {}

  /// A round's questions, and after them their rivals.
  std::vector<const Question*> with_rivals(std::vector<const Question*> questions);
  /// For the round made of those, before its first event. Unless it `may_repeat`, no side is dismissed.
  void join(Round& round, bool may_repeat);
  /// Between batches of events.
  void review(Round& round);

  /// Before any report, once the round has caught up.
  void weigh(const Round& round);
  /// After a pass. From now on the verdict stands. Says whether its side was dismissed.
  bool settle();

  /// Which of the round's questions answers the one that was asked at `place`.
  [[nodiscard]] size_t winner_for(size_t place) const;
  /// Has the winner's report say why it is by own, if it is.
  void explain(size_t place, Report& report) const;

 private:
  struct Pair {
    size_t by_tag;
    size_t by_own;
  };
  using Bytes = std::array<uint64_t, 3>;  ///< By Ownership.

  [[nodiscard]] double outside_share() const;
  [[nodiscard]] bool own_leads() const;
  void keep_only(bool own, Round& round);

  Attributor& attributor_;
  std::deque<Question> rivals_;  ///< Sequels refer to those of earlier rounds.
  std::vector<Pair> pairs_;
  bool may_dismiss_ = false;
  std::optional<bool> kept_own_;
  bool is_settled_ = false;

  std::vector<std::optional<Ownership>> ownerships_;  ///< By site.
  uint64_t next_review_events_ = 0;
  Bytes bytes_at_peak_{};
};

}  // namespace memlog
