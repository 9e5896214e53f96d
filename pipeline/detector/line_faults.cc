#include "pipeline/detector/line_faults.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// All the lines of one direction. Levels are in units of one pixel's noise.
class Lines {
 public:
  Lines(std::vector<LineProfiles>& frames, bool columns, double noise) : name_(columns ? "column" : "row") {
    std::vector<std::vector<std::vector<double>>> measured;
    for (LineProfiles& frame : frames) measured.push_back(frame.Get(columns));
    parts_ = measured.front();
    count_ = static_cast<int>(parts_.front().size());
    std::vector<double> values(measured.size());
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      for (int line = 0; line < count_; ++line) {
        for (std::size_t k = 0; k < values.size(); ++k) values[k] = measured[k][part][line];
        parts_[part][line] = (values.size() == 1 ? values[0] : Median(values)) / noise;
      }
    }
    levels_ = parts_.front();
    for (int line = 0; line < count_ && parts_.size() > 1; ++line) levels_[line] = Median(PartsOf(line));
    offsets_.resize(count_);
  }

  void FindEdgeBand(bool far_edge, std::vector<std::string>& warnings);
  void FindBadLines(std::vector<std::string>& warnings);

  std::vector<float> Offsets(double noise) const {
    std::vector<float> offsets;
    for (const double offset : offsets_) offsets.push_back(static_cast<float>(offset * noise));
    return offsets;
  }

 private:
  std::vector<double> PartsOf(int line) const {
    std::vector<double> values;
    for (const std::vector<double>& part : parts_) values.push_back(part[line]);
    return values;
  }

  // How far each part of a line stands above the lines on either side, once any band is taken off them all.
  std::vector<double> Excess(int line) const {
    std::vector<double> excess;
    for (const std::vector<double>& part : parts_) {
      std::vector<double> around;
      for (int other = std::max(line - 5, 0); other < std::min(line + 6, count_); ++other) {
        if (other != line) around.push_back(part[other] - offsets_[other]);
      }
      excess.push_back(part[line] - offsets_[line] - Median(around));
    }
    return excess;
  }

  // One level takes a line's fault off only if that is the same along it. One part may hold a galaxy.
  static double OffsetOrBad(std::vector<double> parts) {
    constexpr double kMostUnevenness = 0.6, kMostOffset = 20;
    const double level = Median(parts);
    const auto uneven = [&](double part) { return std::abs(part - level) > kMostUnevenness; };
    return std::count_if(parts.begin(), parts.end(), uneven) > 1 || std::abs(level) > kMostOffset ? NAN
                                                                                                  : level;
  }

  const char* name_;
  int count_;
  std::vector<std::vector<double>> parts_;  // NaN for a line without pixels
  std::vector<double> levels_, offsets_;
};

void Lines::FindEdgeBand(bool far_edge, std::vector<std::string>& warnings) {
  constexpr double kLeastPeak = 0.4, kFaded = 0.06;
  constexpr int kRun = 5;
  // Anything wider is the sky mesh's.
  const int widest = count_ / 8;
  if (widest < 2 * kRun) return;
  const auto line_at = [&](int depth) { return far_edge ? count_ - 1 - depth : depth; };
  const auto inside = [&](const std::vector<double>& profile) {
    const auto first = profile.begin() + std::min(line_at(widest), line_at(2 * widest));
    return Median({first, first + widest});
  };
  const double base = inside(levels_);
  // What the sky itself does to the profile.
  const double scatter = RobustSigma({levels_.begin() + widest, levels_.end() - widest}, base);
  const auto stands_out = [&](int depth) {
    std::vector<double> run;
    for (int k = depth; k < depth + kRun; ++k) run.push_back(std::abs(levels_[line_at(k)] - base));
    return !(Median(run) <= std::max(kFaded, 1.5 * scatter));
  };
  int width = 0;
  while (width < widest && stands_out(width)) ++width;
  if (width == 0 || width == widest) return;
  width += kRun / 2;

  std::vector<double> bases;
  for (const std::vector<double>& part : parts_) bases.push_back(inside(part));
  const auto excess_at = [&](int depth) {
    std::vector<double> excess = PartsOf(line_at(depth));
    for (std::size_t part = 0; part < excess.size(); ++part) excess[part] -= bases[part];
    return excess;
  };
  int strong = 0;
  for (int depth = 0; depth < width; ++depth) {
    const std::vector<double> excess = excess_at(depth);
    const double level = Median(excess);
    // A galaxy at the edge is much brighter in one part than in another.
    const auto follows = [&](double part) { return part / level > 0.4 && part / level < 2.5; };
    if (std::abs(level) > std::max(kLeastPeak, 5 * scatter) &&
        std::all_of(excess.begin(), excess.end(), follows))
      ++strong;
  }
  if (strong < 2) return;
  int lost = 0;
  for (int depth = 0; depth < width; ++depth) {
    if (std::isnan(levels_[line_at(depth)])) continue;
    offsets_[line_at(depth)] = OffsetOrBad(excess_at(depth));
    lost += std::isnan(offsets_[line_at(depth)]) ? 1 : 0;
  }
  warnings.push_back(fmt::format(
      "the {} {} {}s of each frame have a band that the masters do not remove: it is subtracted{}",
      far_edge ? "last" : "first", width, name_,
      lost > 0 ? fmt::format(", but for {} that are flagged as bad", lost) : ""));
}

void Lines::FindBadLines(std::vector<std::string>& warnings) {
  constexpr double kLeastExcess = 0.5;
  constexpr int kWidest = 3;  // anything wider may be a star's spike
  constexpr std::size_t kMostNamed = 8;
  std::vector<double> steps;
  for (int line = 1; line < count_; ++line) steps.push_back(levels_[line] - levels_[line - 1]);
  const double threshold = std::max(kLeastExcess, 7 * RobustSigma(steps, 0) / std::sqrt(2.0)),
               base = Median(levels_);
  std::vector<std::vector<double>> suspects(count_);
  for (int line = 0; line < count_; ++line) {
    // Most lines end here, which keeps a sound detector quick.
    if (!(std::abs(levels_[line] - offsets_[line] - base) > 0.5 * threshold)) continue;
    std::vector<double> excess = Excess(line);
    const auto far_off =
        std::count_if(excess.begin(), excess.end(), [&](double part) { return std::abs(part) > threshold; });
    if (2 * far_off >= std::ssize(excess)) suspects[line] = std::move(excess);
  }
  std::vector<int> bad;
  for (int first = 0, end = 0; first < count_; first = end + 1) {
    for (end = first; end < count_ && !suspects[end].empty();) ++end;
    for (int line = first; line < end && end - first <= kWidest; ++line)
      offsets_[line] += OffsetOrBad(suspects[line]), bad.push_back(line);
  }
  if (bad.empty()) return;
  const std::span named = std::span(bad).first(std::min(bad.size(), kMostNamed));
  warnings.push_back(
      fmt::format("the masters leave bad {}s, which are levelled or else flagged: {}{} (counted from 0)",
                  name_, fmt::join(named, ", "),
                  bad.size() > named.size() ? fmt::format(" and {} more", bad.size() - named.size()) : ""));
}

Pending<float> StartMeasuringLines(Backend& backend, const Plane<float>& image, bool columns, int parts) {
  const Size size = image.size;
  const int lines = columns ? size.width : size.height, length = (columns ? size.height : size.width) / parts;
  const auto medians = backend.New<float>({lines, parts});
  for (int part = 0; part < parts; ++part) {
    Plane<float> piece = image;
    if (parts > 1) {
      const Rect region =
          columns ? Rect{0, part * length, lines, length} : Rect{part * length, 0, length, lines};
      piece = backend.New<float>({region.width, region.height});
      backend.Run(Bin{.values = image, .source = size, .region = region, .bin = 1, .scale = 1, .out = piece});
    }
    backend.Run(LineMedians{piece, {}, columns, medians.data() + static_cast<std::ptrdiff_t>(part) * lines});
  }
  return backend.Download(medians);
}

}  // namespace

LineProfiles::LineProfiles(Backend& backend, const Plane<float>& sky_free, int parts)
    : columns_(StartMeasuringLines(backend, sky_free, true, parts)),
      rows_(StartMeasuringLines(backend, sky_free, false, parts)) {}

std::vector<std::vector<double>> LineProfiles::Get(bool columns) {
  const Image<float>& medians = (columns ? columns_ : rows_).Get();
  std::vector<std::vector<double>> parts(medians.height);
  for (int part = 0; part < medians.height; ++part) {
    // LineMedians gives exactly 0 for a line without pixels.
    for (int line = 0; line < medians.width; ++line)
      parts[part].push_back(medians(line, part) == 0 ? NAN : medians(line, part));
  }
  return parts;
}

std::optional<LineFaults> FindLineFaults(std::vector<LineProfiles>& frames, double noise) {
  if (frames.empty() || !(noise > 0)) return std::nullopt;
  LineFaults faults;
  for (const bool columns : {true, false}) {
    Lines lines(frames, columns, noise);
    for (const bool far_edge : {false, true}) lines.FindEdgeBand(far_edge, faults.warnings);
    lines.FindBadLines(faults.warnings);
    (columns ? faults.columns : faults.rows) = lines.Offsets(noise);
  }
  return faults.warnings.empty() ? std::nullopt : std::optional(std::move(faults));
}

}  // namespace nightjar
