// How finishing settles each frame's place and scale, once all have been registered.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pipeline/base/status.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/finisher.h"
#include "pipeline/imaging/frame_scales.h"
#include "pipeline/imaging/further_fields.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// Where a faint star among galaxies gives the FWHM, the frames that miss it have measured only the galaxies.
// A frame in which even those are much wider than usual does have poor seeing, unless they are wider than
// seeing could make them, as the knots of a nebula are.
void ForgetWidthsOfGalaxies(std::span<const Subject> subjects, std::span<const std::size_t> sound,
                            std::span<SweptFrame> records) {
  std::vector<double> stars, galaxies;
  for (const std::size_t k : sound) {
    const StarList& list = subjects[k].catalogue;
    if (!std::isnan(list.galaxy_fwhm)) stars.push_back(list.fwhm), galaxies.push_back(list.galaxy_fwhm);
  }
  if (stars.size() < std::max<std::size_t>(2, sound.size() / 4)) return;
  const double least = std::max(1.3 * Median(stars), 0.75 * Median(galaxies)), most = 1.3 * Median(galaxies);
  const double widest_seeing = 4 * Median(stars);
  for (const std::size_t k : sound) {
    const StarList& list = subjects[k].catalogue;
    if (list.fwhm > least && (list.typical_fwhm() < most || list.fwhm > widest_seeing))
      records[k].result.quality.fwhm = NAN;
  }
}

// The flux ratio of the clearest of some frames, and its typical error.
std::pair<double, double> ClearOf(const std::vector<StarMatch*>& fits) {
  double brightest = 0;
  for (const StarMatch* fit : fits) brightest = std::max(brightest, fit->flux_ratio);
  std::vector<double> ratios, errors;
  for (const StarMatch* fit : fits) {
    if (std::log(brightest / fit->flux_ratio) <= std::max(0.03, 3 * fit->flux_ratio_error))
      ratios.push_back(fit->flux_ratio), errors.push_back(fit->flux_ratio_error);
  }
  return {Median(ratios), Median(errors)};
}

// The first sky of a dither of two or three positions leaves negative images, and in a crowd they dim the
// stars of one position more than those of another. Frames at one position have the same ones and still
// compare well, so each position's clearest frames are taken to be equally clear. Returns the largest change
// made.
double LevelPositions(std::vector<Placement>& placements, std::span<const std::size_t> sound) {
  constexpr double kFirmError = 0.01, kMostBias = 0.25;
  std::vector<std::vector<StarMatch*>> positions;
  for (const std::size_t k : sound) {
    StarMatch& fit = placements[k].fit;
    if (!(fit.flux_ratio > 0 && fit.flux_ratio_error >= 0)) continue;
    const auto same = std::ranges::find_if(positions, [&](const auto& position) {
      return Distance(position.front()->transform({}), fit.transform({})) < kSameDitherPosition;
    });
    (same == positions.end() ? positions.emplace_back() : *same).push_back(&fit);
  }
  double largest = 0;
  for (std::size_t k = 1; k < positions.size(); ++k) {
    const double first_clear = ClearOf(positions.front()).first;
    const auto [clear, error] = ClearOf(positions[k]);
    const double bias = std::abs(std::log(clear / first_clear));
    if (error < kFirmError || bias > kMostBias) continue;
    for (StarMatch* fit : positions[k]) fit->flux_ratio *= first_clear / clear;
    largest = std::max(largest, bias);
  }
  return largest;
}

Affine ToObservation(const Tie& tie, const Layout& layout) {
  return tie.to_stack.After(layout.ToStack(tie.info, tie.placement).Inverse());
}

}  // namespace

void Finisher::AlignFrames(const std::vector<Subject>& subjects, std::vector<Placement>& placements) {
  std::vector<std::size_t> sound;
  for (std::size_t k = 0; k < records_.size(); ++k) {
    if (records_[k].usable()) consistency_.Note(subjects[k].info, records_[k].result.quality);
  }
  consistency_.Settle(records_.size());
  std::set<int> shared_fields;
  for (const Placement& placement : placements) {
    if (placement.IsByLight()) shared_fields.insert(placement.field);
  }
  for (std::size_t k = 0; k < records_.size(); ++k) {
    if (!records_[k].usable()) continue;
    // Which field is the main one is known only now, and it may have grown to reach this frame.
    if (placements[k].field < 0 || placements[k].field != registrar_.main_field()) {
      const Placement again = registrar_.Retry(subjects[k]);
      if (again.failure.empty()) {
        placements[k] = again;
      } else {
        placements[k].failure = shared_fields.contains(placements[k].field) ? kOfAnotherField : again.failure;
      }
    } else {
      placements[k].failure.clear();
    }
    if (std::string fault = consistency_.Fault(subjects[k].info, records_[k].result.quality); !fault.empty())
      placements[k].failure = std::move(fault);
    if (placements[k].failure.empty() && JudgeQuality(context_.recipe, records_[k].result.quality).empty())
      sound.push_back(k);
  }
  if (sky_review_.has_negative_images() && context_.recipe.scale_transparency) {
    if (const double bias = LevelPositions(placements, sound); bias > 0.03) {
      stack_.Warn(fmt::format(
          "stars differ by {:.0f}% between the dither's positions, which is put down to each "
          "other's negative images and not to cloud: a crowded field needs four positions or more",
          100 * bias));
    }
  }
  std::vector<StarMatch> fits;
  fits.reserve(sound.size());
  for (const std::size_t k : sound) fits.push_back(placements[k].fit);
  ForgetWidthsOfGalaxies(subjects, sound, records_);
  Layout& layout = stack_.layout();
  layout.FindClear(fits);
  if (!sound.empty()) {
    const std::optional<Tie> tie = TieToObservation(subjects, placements, sound);
    layout.Anchor(subjects[sound.front()].info, placements[sound.front()]);
    // The observation's coordinates are usually the first frame's own pixels.
    is_on_own_pixels_ = !tie || options_.on_own_pixels || IsNearIdentity(ToObservation(*tie, layout));
    if (!is_on_own_pixels_) {
      layout.Anchor(tie->info, tie->placement, tie->to_stack);
    } else if (tie) {
      LieAgainst(*tie);
    }
  }
  std::vector<AlignedFrame> aligned;
  for (std::size_t k = 0; k < records_.size(); ++k) {
    SweptFrame& record = records_[k];
    if (!record.usable()) continue;
    record.alignment = layout.Admit(subjects[k].info, placements[k], record.result);
    LendSolution(record, layout);
    record.placement_warning = PlacementWarning(placements[k]);
    if (record.stacked()) aligned.push_back({&subjects[k].info, record.alignment->to_native});
  }
  stacked_ = static_cast<int>(aligned.size());
  layout.SettleWcs(aligned);
  if (options_.hands_on && stacked_ > 0)
    handed_on_ = FramesOfFurtherFields(subjects, placements, registrar_.main_field());
}

void Finisher::LieAgainst(const Tie& tie) {
  // Any less is the scatter of registration, on which the finished pixels must not depend.
  constexpr double kLeastTurn = 0.002;  // radians
  Layout& layout = stack_.layout();
  if (const double turn = ToObservation(tie, layout).radians(); std::abs(turn) > kLeastTurn)
    layout.TurnMotion(-turn);
  to_observation_ = ToObservation(tie, layout);
}

void Finisher::MoveToGrid(std::span<const Subject> subjects) {
  absl::StatusOr<Gridding> moved =
      LayOnGrid(*options_.grid, context_.recipe, size_, records_, stack_.layout());
  if (!moved.ok()) return stack_.Warn("the stack is not on the shared grid: " + MessageOf(moved.status()));
  gridding_ = *std::move(moved);
  to_observation_ = to_observation_.After(gridding_.to_own);
  if (!gridding_.warning.empty()) stack_.Warn(gridding_.warning);
  // Negative images dim some positions' stars, which LevelPositions has allowed for.
  if (context_.recipe.scale_transparency && !sky_review_.has_negative_images())
    RefineScales(subjects, records_, stack_.layout().bounds());
}

std::optional<Tie> Finisher::TieToObservation(const std::vector<Subject>& subjects,
                                              const std::vector<Placement>& placements,
                                              std::span<const std::size_t> sound) {
  constexpr std::size_t kMostTries = 4;
  if (!options_.known_place) return std::nullopt;
  for (const std::size_t k : sound) {
    if (const auto place = options_.known_place(records_[k].stored.id))
      return Tie{subjects[k].info, placements[k], *place};
  }
  // Every frame that was placed before has been excluded since, or is now rejected.
  std::vector<KnownFrame> others;
  for (const SweptFrame& record : records_) {
    if (const auto place = options_.known_place(record.stored.id); place && others.size() < kMostTries)
      others.push_back({record.stored, *place});
  }
  return FindTie(context_, registrar_, size_, others);
}

}  // namespace nightjar
