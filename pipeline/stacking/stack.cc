#include "pipeline/stacking/stack.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/frame/names.h"
#include "pipeline/results/solved_field.h"
#include "pipeline/stacking/product_header.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostWarnings = 32;
constexpr double kSecondsInDay = 86400;

bool Has(const std::vector<std::string>& lines, const std::string& line) {
  return std::find(lines.begin(), lines.end(), line) != lines.end();
}

DropShape DropOf(const Recipe& recipe) {
  return {recipe.kernel, recipe.pixfrac, recipe.output_scale};
}

}  // namespace

double MasterVarianceOf(const Reduction& frame) {
  const double exposure = frame.detector.exposure;
  return frame.masters->offset_variance / (exposure * exposure) +
         frame.masters->flat_variance * std::pow(frame.level.mean, 2);
}

double WeightOf(const Reduction& frame, const Alignment& alignment) {
  return 1 / std::pow(frame.noise * alignment.scale, 2);
}

Stack::Stack(Backend& backend, const Recipe& recipe)
    : backend_(&backend), recipe_(&recipe), layout_(recipe), pixels_(backend, DropOf(recipe), true) {}

void Stack::Warn(const std::string& warning) {
  if (warnings_.size() < kMostWarnings && !Has(warnings_, warning)) warnings_.push_back(warning);
}

DrizzleInput Stack::Count(const Reduction& frame, const Alignment& alignment, double undithered,
                          FrameResult& result) {
  DrizzleInput input = InputOf(frame, alignment, undithered, result.registration);
  AddToTotals(frame, alignment, input, result);
  return input;
}

void Stack::Add(const Reduction& frame, const Alignment& alignment, FrameResult& result) {
  const DrizzleInput input = InputOf(frame, alignment, 1, result.registration);
  Drizzle({&input, 1});
  AddToTotals(frame, alignment, input, result);
}

DrizzleInput Stack::InputOf(const Reduction& frame, const Alignment& alignment, double undithered,
                            const Registration& registration) {
  if (frames_ == 0) colours_.reset();
  if (frames_ == 0 && !frame.channels.empty())
    colours_.emplace(*backend_, DropOf(*recipe_), FormOf(frame.info));
  // The masters' noise is in each frame's variance once. Where frames share pixels it does not average
  // down. A running sky takes it out altogether.
  DrizzleInput input{
      frame.planes,          registration.distortion,
      registration.to_stack, WeightOf(frame, alignment),
      alignment.scale,       frame.has_running_sky ? 0 : (undithered - 1) * MasterVarianceOf(frame)};
  if (colours_) colours_->Split(frame, undithered, input);
  return input;
}

void Stack::AddToTotals(const Reduction& frame, const Alignment& alignment, const DrizzleInput& input,
                        FrameResult& result) {
  const double weight = input.weight, exposure = frame.detector.exposure;
  if (colours_) colours_->Count(input);
  if (frames_++ == 0) first_ = frame.info, master_keywords_ = frame.masters->keywords;
  if (std::exchange(last_masters_, frame.masters).lock() != frame.masters) {
    for (const std::string& line : frame.masters->history) {
      if (!Has(master_history_, line)) master_history_.push_back(line);
    }
  }
  for (const std::string& warning : result.warnings) Warn(warning);
  weight_ += weight, least_weight_ = std::min(least_weight_, weight), exposure_ += exposure;
  if (!std::isnan(result.quality.fwhm)) {
    fwhm_sum_ += weight * result.quality.fwhm, noise_area_sum_ += weight * alignment.noise_area;
    fwhm_weight_ += weight;
  }
  if (const double residual = result.registration.residual; !std::isnan(residual))
    residual_sum_ += weight * residual * residual, residual_weight_ += weight;
  shot_sum_ += weight * weight * alignment.scale * frame.detector.shot_variance / exposure;
  saturation_ = std::min(saturation_, alignment.scale * SaturationOf(*recipe_, frame));
  if (frame.info.start) {
    const double begin = ModifiedJulianDate(*frame.info.start), end = begin + exposure / kSecondsInDay;
    mjd_begin_ = std::min(mjd_begin_, begin), mjd_end_ = std::max(mjd_end_, end);
    mjd_sum_ += weight * 0.5 * (begin + end), mjd_weight_ += weight;
  }
  if (frame.info.airmass) airmass_sum_ += weight * *frame.info.airmass, airmass_weight_ += weight;
  zero_point_.Add(FrameZeroPoint(result), alignment.scale, weight);
  if (!pointing_) pointing_ = frame.info.pointing;
  result.weight = weight;
  result.stack_depth = Depth();
}

void Stack::Drizzle(std::span<const DrizzleInput> frames) {
  if (frames.empty()) return;
  if (colours_) return colours_->Add(layout_.bounds(), frames);
  pixels_.Cover(layout_.bounds());
  pixels_.Add(frames);
}

// By a fit of the stars' own profile.
double Stack::Depth() const {
  return 5 * std::sqrt(noise_area_sum_ / fwhm_weight_ / weight_);
}

StackSummary Stack::Summary() const {
  StackSummary summary{
      .bounds = layout_.bounds(), .frames = frames_, .exposure = exposure_, .warnings = warnings_};
  if (frames_ == 0) return summary;
  summary.noise = 1 / std::sqrt(weight_), summary.fwhm = fwhm(), summary.depth = Depth();
  summary.zero_point = recipe_->zero_point > 0 ? ZeroPoint{recipe_->zero_point} : zero_point_.Mean();
  summary.depth_magnitude = summary.zero_point.magnitude - 2.5 * std::log10(summary.depth);
  summary.wcs = layout_.native_wcs();
  if (summary.wcs) summary.wcs->to_plane = summary.wcs->to_plane.After(layout_.native_to_stack().Inverse());
  if (const std::optional<SolvedField>& solved = layout_.solved()) {
    const Rect all = summary.bounds;
    summary.solved =
        DescribeField(*summary.wcs, {all.x + (all.width - 1) / 2.0, all.y + (all.height - 1) / 2.0},
                      solved->stars, solved->residual);
  }
  return summary;
}

std::vector<Keyword> Stack::Keywords(const StackSummary& summary) const {
  std::vector<Keyword> keywords = CommonKeywords(*recipe_, first_, master_keywords_);
  keywords.push_back({"NCOMBINE", std::int64_t{frames_}, "frames stacked"});
  const double area = std::pow(recipe_->output_scale, 2);
  AddNumbers(keywords,
             {{"EXPTIME", exposure_, "[s] total exposure"},
              {"MJD-BEG", mjd_begin_, "[d] start of the first frame, UTC"},
              {"MJD-AVG", mjd_sum_ / mjd_weight_, "[d] weighted middle of the frames"},
              {"MJD-END", mjd_end_, "[d] end of the last frame"},
              {"MJD-OBS", mjd_begin_, "[d] as MJD-BEG"},
              {"AIRMASS", airmass_sum_ / airmass_weight_, "weighted mean of the frames"},
              {"RA", pointing_ ? pointing_->ra : NAN, "[deg] where the telescope first pointed"},
              {"DEC", pointing_ ? pointing_->dec : NAN, "[deg] where the telescope first pointed"},
              {"GAIN", weight_ * weight_ / shot_sum_, "[e/(ADU/s)] effective, where all frames overlap"},
              {"SATURATE", saturation_ * area, "[ADU/s] above which a frame may have saturated"},
              {"SKYNOISE", summary.noise, "[ADU/s] in one input pixel"},
              {"FWHM", summary.fwhm, "[input px] of the frames' stars"},
              {"ALIGNRMS", std::sqrt(residual_sum_ / residual_weight_), "[input px] of the matched stars"},
              {"DEPTH", summary.depth, "[ADU/s] point source at 5 sigma"},
              {"DEPTHMAG", summary.depth_magnitude, "[mag] point source at 5 sigma"},
              {"LTV1", 0.0 - summary.bounds.x, "[px] column of the stack coordinates' origin"},
              {"LTV2", 0.0 - summary.bounds.y, "[px] row of the stack coordinates' origin"}});
  if (summary.solved) std::ranges::move(SolvedKeywords(*summary.solved), std::back_inserter(keywords));
  if (std::isfinite(mjd_begin_)) {
    const absl::Time begin = TimeOfMjd(mjd_begin_);
    keywords.push_back({"DATE-OBS", absl::FormatTime("%Y-%m-%dT%H:%M:%E3S", begin, absl::UTCTimeZone()),
                        "start of the first frame, UTC"});
  }
  return keywords;
}

Stack::Planes Stack::Resolve() const {
  if (colours_) {
    const ResolvedColours colours = colours_->Resolve(layout_.bounds());
    const ResolvedPlanes grey = colours_->Grey(colours);
    return {grey, grey.weight, colours};
  }
  const auto [planes, weight] =
      pixels_.Resolve(layout_.bounds(), LeastPixelWeight(DropOf(*recipe_), least_weight_));
  return {planes, weight};
}

Product Stack::Download(std::span<const FrameResult> frames, std::span<const std::string> names) const {
  return Download(Resolve(), frames, names);
}

Product Stack::Download(const Planes& planes, std::span<const FrameResult> frames,
                        std::span<const std::string> names) const {
  const StackSummary summary = Summary();
  Product product = DownloadPlanes(*backend_, planes, planes.weight);
  product.keywords = Keywords(summary);
  if (planes.colours) product.colours = DownloadColours(*backend_, *planes.colours);
  if (FormOf(first_) == ColourForm::kMosaic)
    product.Set({"CFAFILL", FilledShare(product), "share of the colours' values that are filled in"});
  product.history = History(*recipe_, master_history_, warnings_);
  for (std::size_t k = 0; k < frames.size(); ++k) {
    const FrameResult& frame = frames[k];
    if (frame.status == FrameStatus::kPending) continue;
    product.history.push_back(frame.status == FrameStatus::kStacked
                                  ? fmt::format("frame: {} (weight {:.4g})", names[k], frame.weight)
                                  : fmt::format("left out: {}: {}", names[k], frame.reason));
  }
  product.wcs = summary.wcs;
  if (product.wcs)
    product.wcs->to_plane = product.wcs->to_plane.After(Affine::Shift(summary.bounds.x, summary.bounds.y));
  return product;
}

}  // namespace nightjar
