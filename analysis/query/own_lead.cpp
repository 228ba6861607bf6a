#include "query/own_lead.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "views/parts/usage.h"

namespace memlog {
namespace {

/// Enough to be past a program's start, and too few for a second view of them to be felt.
constexpr uint64_t least_changes_for_both = 1 << 18;
/// How far from a half the share must be for a side to be well ahead.
constexpr double clear_margin = 0.2;

/// A pool's tags are the user's own words.
bool has_rival(const Query& query) {
  return query.may_lead_with_own && query.by == GroupBy::tag && query.tags.empty() &&
         (query.view == View::heap || query.view == View::mapped || query.view == View::leaks);
}

uint64_t sum_of(const auto& bytes) { return std::accumulate(bytes.begin(), bytes.end(), uint64_t{0}); }

}  // namespace

std::vector<const Question*> OwnLead::with_rivals(std::vector<const Question*> questions) {
  pairs_.clear();
  // Whoever gives rules wants to see their tags.
  if (attributor_.has_tagging_rules()) return questions;
  for (size_t place = 0, count = questions.size(); place < count; ++place) {
    if (!has_rival(questions[place]->query)) continue;
    pairs_.push_back({place, questions.size()});
    Question& rival = rivals_.emplace_back(*questions[place]);
    rival.query.by = GroupBy::own;
    questions.push_back(&rival);
  }
  return questions;
}

void OwnLead::join(Round& round, bool may_repeat) {
  kept_own_.reset();
  may_dismiss_ = may_repeat && !pairs_.empty();
  if (pairs_.empty()) return;
  if (is_settled_) return keep_only(own_leads(), round);
  next_review_events_ = least_changes_for_both;
}

void OwnLead::weigh(const Round& round) {
  if (pairs_.empty() || is_settled_) return;
  const Totals& totals = round.totals(pairs_.front().by_tag);
  const std::span<const SiteSums::Sum> sites = totals.sites().sums();
  bytes_at_peak_ = {};
  for (size_t site = 0; site < sites.size(); ++site) {
    const uint64_t bytes = sites[site].held.at(totals.peak());
    if (bytes == 0) continue;
    std::optional<Ownership>& ownership = grown_to(ownerships_, site);
    if (!ownership) ownership = attributor_.ownership(static_cast<SiteId>(site));
    bytes_at_peak_[index_of(*ownership)] += bytes;
  }
}

void OwnLead::review(Round& round) {
  if (!may_dismiss_ || round.pass().window().is_ahead()) return;
  const Totals& totals = round.totals(pairs_.front().by_tag);
  if (totals.events() < next_review_events_) return;
  // Seldom enough that weighing costs next to nothing for each event.
  next_review_events_ = totals.events() + 16 * totals.sites().sums().size();
  weigh(round);
  const double share = outside_share();
  const bool is_tags_win = share < 0.5 - clear_margin || bytes_at_peak_[index_of(Ownership::called)] == 0;
  if (is_tags_win || share > 0.5 + clear_margin) keep_only(!is_tags_win, round);
}

void OwnLead::keep_only(bool own, Round& round) {
  for (const Pair& pair : pairs_) round.dismiss(own ? pair.by_tag : pair.by_own);
  kept_own_ = own;
  may_dismiss_ = false;
}

bool OwnLead::settle() {
  is_settled_ |= !pairs_.empty();
  return kept_own_ == !own_leads();
}

double OwnLead::outside_share() const {
  const uint64_t peak_bytes = sum_of(bytes_at_peak_);
  const uint64_t outside_bytes = peak_bytes - bytes_at_peak_[index_of(Ownership::own)];
  return peak_bytes == 0 ? 0 : static_cast<double>(outside_bytes) / static_cast<double>(peak_bytes);
}

/// With no own code behind any of the peak, as in a program of the system's, the rows would be the tags
/// anyway.
bool OwnLead::own_leads() const {
  return outside_share() > 0.5 && bytes_at_peak_[index_of(Ownership::called)] != 0;
}

size_t OwnLead::winner_for(size_t place) const {
  const auto pair = std::ranges::find(pairs_, place, &Pair::by_tag);
  return pair != pairs_.end() && own_leads() ? pair->by_own : place;
}

void OwnLead::explain(size_t place, Report& report) const {
  if (winner_for(place) != place) report.outside_share = outside_share();
}

}  // namespace memlog
