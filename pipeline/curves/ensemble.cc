#include "pipeline/curves/ensemble.h"

#include <algorithm>

namespace nightjar::curves {

double Ensemble::Totals::transparency_variance() const {
  const double clear = transparency();
  return std::max(variance + excess * clear * clear, 0.0) / (weight * weight);
}

Ensemble::Ensemble(std::vector<Member> members, const std::vector<double>& transparency)
    : members_(std::move(members)), totals_(transparency.size()) {
  for (Member& member : members_) {
    double light = 0, clear = 0;
    for (std::size_t frame = 0; frame < totals_.size(); ++frame) {
      if (std::isnan(member.light.flux[frame])) continue;
      light += member.light.flux[frame], clear += transparency[frame] > 0 ? transparency[frame] : 1;
    }
    levels_.push_back(light / clear);
    if (!(levels_.back() > 0 && member.weight > 0)) member.weight = 0;
  }
  SolveLevels();
}

bool Ensemble::Shows(std::size_t member, std::size_t frame) const {
  return members_[member].weight > 0 && !std::isnan(members_[member].light.flux[frame]);
}

void Ensemble::Count(std::size_t member, std::size_t frame, int sign, Totals& totals) const {
  const auto& [light, weight, excess] = members_[member];
  const double scale = weight / levels_[member];
  totals.weight += sign * weight, totals.light += sign * scale * light.flux[frame];
  totals.variance += sign * scale * scale * light.variance[frame],
      totals.excess += sign * weight * weight * excess;
  totals.members += sign;
}

Ensemble::Totals Ensemble::Without(std::optional<std::size_t> member, std::size_t frame) const {
  Totals totals = totals_[frame];
  if (member && Shows(*member, frame)) Count(*member, frame, -1, totals);
  return totals;
}

void Ensemble::AddUp() {
  std::ranges::fill(totals_, Totals());
  for (std::size_t member = 0; member < members_.size(); ++member) {
    for (std::size_t frame = 0; frame < totals_.size(); ++frame) {
      if (Shows(member, frame)) Count(member, frame, 1, totals_[frame]);
    }
  }
}

// Each member in turn is set to agree with the others, in the frames that it shares with them.
void Ensemble::SolveLevels() {
  constexpr int kMostRounds = 60;
  constexpr double kSettled = 1e-5;
  AddUp();
  double change = INFINITY;
  for (int round = 0; round < kMostRounds && change > kSettled; ++round) {
    change = 0;
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const std::vector<double>& flux = members_[member].light.flux;
      const double scale = members_[member].weight / levels_[member];
      double own = 0, others = 0;
      for (std::size_t frame = 0; frame < totals_.size(); ++frame) {
        const Totals& all = totals_[frame];
        if (!Shows(member, frame) || all.members < 2) continue;
        own += flux[frame] * (1 - members_[member].weight / all.weight);
        others += (all.light - scale * flux[frame]) / all.weight;
      }
      if (!(own > 0 && others > 0)) continue;
      const double level = own / others, gained = members_[member].weight / level - scale;
      for (std::size_t frame = 0; frame < totals_.size(); ++frame) {
        if (Shows(member, frame)) totals_[frame].light += gained * flux[frame];
      }
      change = std::max(change, std::abs(level / levels_[member] - 1));
      levels_[member] = level;
    }
  }
  AddUp();
}

std::optional<std::size_t> Ensemble::OutlierIn(std::size_t frame) const {
  constexpr double kSigmas = 4.5;
  std::optional<std::size_t> worst;
  double most = kSigmas * kSigmas;
  for (std::size_t member = 0; member < members_.size(); ++member) {
    if (!Shows(member, frame)) continue;
    const Totals others = Without(member, frame);
    const Member& own = members_[member];
    const double level = levels_[member], clear = others.transparency();
    const double variance = own.light.variance[frame] / (level * level) + own.excess * clear * clear +
                            others.transparency_variance();
    const double miss = own.light.flux[frame] / level - clear;
    if (miss * miss > most * variance) most = miss * miss / variance, worst = member;
  }
  return worst;
}

void Ensemble::RejectOutliers() {
  bool any = false;
  for (std::size_t frame = 0; frame < totals_.size(); ++frame) {
    // Of two, either may be wrong.
    for (int allowed = totals_[frame].members / 3; allowed > 0; --allowed) {
      const std::optional<std::size_t> outlier = OutlierIn(frame);
      if (!outlier) break;
      Count(*outlier, frame, -1, totals_[frame]);
      members_[*outlier].light.flux[frame] = NAN, any = true;
    }
  }
  if (any) SolveLevels();
}

Series Ensemble::Correct(const Series& star, std::optional<std::size_t> member) const {
  Series corrected = star;
  for (std::size_t frame = 0; frame < totals_.size(); ++frame) {
    const Totals others = Without(member, frame);
    const double clear = others.transparency() > 0 ? others.transparency() : NAN,
                 flux = star.flux[frame] / clear;
    corrected.flux[frame] = flux;
    corrected.variance[frame] =
        (star.variance[frame] + flux * flux * others.transparency_variance()) / (clear * clear);
  }
  return corrected;
}

std::vector<double> Ensemble::Transparency() const {
  std::vector<double> transparency;
  transparency.reserve(totals_.size());
  for (const Totals& totals : totals_) transparency.push_back(totals.transparency());
  return transparency;
}

}  // namespace nightjar::curves
