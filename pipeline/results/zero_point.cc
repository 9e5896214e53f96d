#include "pipeline/results/zero_point.h"

#include <algorithm>

namespace nightjar {
namespace {

struct ZeroPointMember {
  double ZeroPoint::*member;
  const char *figure, *keyword, *comment;
};

constexpr ZeroPointMember kZeroPointMembers[] = {
    {&ZeroPoint::magnitude, "zero_point", "MAGZERO", "[mag] of a total flux of 1 ADU/s"},
    {&ZeroPoint::error, "zero_point_error", "MAGZERR", "[mag] standard error of MAGZERO"},
    {&ZeroPoint::colour_term, "colour_term", "COLTERM", "catalogue = MAG + COLTERM (colour - COLREF)"},
    {&ZeroPoint::colour_term_error, "colour_term_error", "COLTERR", "standard error of COLTERM"},
    {&ZeroPoint::colour, "median_colour", "COLREF", "[mag] colour at which MAGZERO holds"}};
constexpr const char *kZeroPointStarsFigure = "zero_point_stars", *kZeroPointStarsKeyword = "MAGZSTAR";

}  // namespace

ZeroPoint FrameZeroPoint(const FrameResult& frame) {
  const auto figure = [&](std::string_view name, double absent) {
    const auto found = frame.figures.find(name);
    return found == frame.figures.end() ? absent : found->second;
  };
  ZeroPoint zero_point{.stars = static_cast<int>(figure(kZeroPointStarsFigure, 0))};
  for (const ZeroPointMember& entry : kZeroPointMembers) zero_point.*entry.member = figure(entry.figure, NAN);
  return zero_point;
}

void NoteZeroPoint(const ZeroPoint& zero_point, FrameResult& frame) {
  for (const ZeroPointMember& entry : kZeroPointMembers) {
    if (std::isfinite(zero_point.*entry.member)) frame.figures[entry.figure] = zero_point.*entry.member;
  }
  if (zero_point.stars > 0) frame.figures[kZeroPointStarsFigure] = zero_point.stars;
}

void MeanZeroPoint::Add(const ZeroPoint& frame, double scale, double weight) {
  if (!std::isfinite(frame.magnitude + frame.error)) return;
  sums_.magnitude += weight * (frame.magnitude + 2.5 * std::log10(scale));
  sums_.error += weight * frame.error;
  sums_.stars = std::max(sums_.stars, frame.stars);
  weight_ += weight;
  if (!std::isfinite(frame.colour_term)) return;
  sums_.colour_term += weight * frame.colour_term;
  sums_.colour_term_error += weight * frame.colour_term_error;
  sums_.colour += weight * frame.colour;
  colour_weight_ += weight;
}

// The frames share their stars, and so the catalogue's errors, which do not average down.
ZeroPoint MeanZeroPoint::Mean() const {
  return {sums_.magnitude / weight_,          sums_.error / weight_,
          sums_.colour_term / colour_weight_, sums_.colour_term_error / colour_weight_,
          sums_.colour / colour_weight_,      sums_.stars};
}

void SetZeroPointKeywords(const ZeroPoint& zero_point, Product& product) {
  const auto set = [&](Keyword keyword, bool known) {
    if (known) return product.Set(std::move(keyword));
    std::erase_if(product.keywords, [&](const Keyword& other) { return other.name == keyword.name; });
  };
  for (const ZeroPointMember& entry : kZeroPointMembers)
    set({entry.keyword, zero_point.*entry.member, entry.comment}, std::isfinite(zero_point.*entry.member));
  set({kZeroPointStarsKeyword, std::int64_t{zero_point.stars}, "catalogue stars behind MAGZERO"},
      zero_point.stars > 0);
}

}  // namespace nightjar
