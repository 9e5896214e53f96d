#include "pipeline/detector/line_faults.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// A band so wide that fewer would fit across the frame is left to the sky mesh.
constexpr int kBandsInSide = 8;

using Parts = std::vector<std::vector<double>>;  // [part][line]; NaN for a line without pixels

Parts MedianOfFrames(std::vector<LineProfiles>& frames, bool columns, double noise) {
  std::vector<Parts> measured;
  for (LineProfiles& frame : frames) measured.push_back(frame.Get(columns));
  Parts parts = measured.front();
  std::vector<double> values(measured.size());
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for (std::size_t line = 0; line < parts[part].size(); ++line) {
      for (std::size_t k = 0; k < values.size(); ++k) values[k] = measured[k][part][line];
      parts[part][line] = (values.size() == 1 ? values[0] : Median(values)) / noise;
    }
  }
  return parts;
}

// The lines from one edge inwards.
std::vector<double> FromEdge(std::vector<double> profile, bool far_edge) {
  if (far_edge) std::reverse(profile.begin(), profile.end());
  return profile;
}

double MedianOver(const std::vector<double>& profile, int first, int count) {
  return Median({profile.begin() + first, profile.begin() + first + count});
}

// What the first `width` lines have beyond the trend of the `span` after them, or with `level`, their median.
std::vector<double> BeyondTrend(const std::vector<double>& profile, int width, int span, bool level) {
  const int half = span / 2;
  const double near = MedianOver(profile, width, level ? span : half);
  const double slope = level ? 0 : (MedianOver(profile, width + half, half) - near) / half;
  std::vector<double> excess(width);
  for (int depth = 0; depth < width; ++depth)
    excess[depth] = profile[depth] - near - slope * (depth - width - 0.5 * half);
  return excess;
}

std::vector<double> AcrossParts(const Parts& parts, int line) {
  std::vector<double> values;
  for (const std::vector<double>& part : parts) values.push_back(part[line]);
  return values;
}

std::vector<double> MedianOfParts(const Parts& parts) {
  std::vector<double> levels = parts.front();
  for (int line = 0; line < std::ssize(levels) && parts.size() > 1; ++line)
    levels[line] = Median(AcrossParts(parts, line));
  return levels;
}

// All the lines of one direction. Levels are in units of one pixel's noise.
class Lines {
 public:
  Lines(LineSample& sample, bool columns)
      : name_(columns ? "column" : "row"),
        parts_(MedianOfFrames(sample.sky_free, columns, sample.noise)),
        with_sky_(sample.with_sky.empty() ? parts_ : MedianOfFrames(sample.with_sky, columns, sample.noise)),
        count_(static_cast<int>(parts_.front().size())) {
    levels_ = MedianOfParts(parts_);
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
  // 0 when there is no band.
  int WidthOfBand(bool far_edge) const;

  // How far each part of a line stands above the lines on either side, once any band is taken off them all.
  // Empty unless half of the parts are beyond both `threshold` and the scatter of those lines, which is large
  // across the Moon.
  std::vector<double> Excess(int line, double threshold) const {
    std::vector<double> excess;
    std::size_t far_off = 0;
    for (const std::vector<double>& part : with_sky_) {
      std::vector<double> around;
      for (int other = std::max(line - 8, 0); other < std::min(line + 9, count_); ++other) {
        if (other != line) around.push_back(part[other] - offsets_[other]);
      }
      const double level = Median(around);
      excess.push_back(part[line] - offsets_[line] - level);
      if (std::abs(excess.back()) > std::max(threshold, 6 * RobustSigma(around, level))) ++far_off;
    }
    return 2 * far_off >= excess.size() ? excess : std::vector<double>();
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
  const Parts parts_, with_sky_;
  const int count_;
  std::vector<double> levels_, offsets_;
};

int Lines::WidthOfBand(bool far_edge) const {
  constexpr double kLeastPeak = 0.4, kFaded = 0.06;
  constexpr int kRun = 5;
  const int widest = count_ / kBandsInSide;
  if (widest < 2 * kRun) return 0;
  const std::vector<double> levels = FromEdge(levels_, far_edge);
  const double base = MedianOver(levels, widest, widest);
  // What the sky itself does to the profile.
  const double scatter = RobustSigma({levels.begin() + widest, levels.end() - widest}, base);
  std::vector<double> distances;
  for (int depth = 0; depth < widest + kRun; ++depth) distances.push_back(std::abs(levels[depth] - base));
  int width = 0;
  while (width < widest && !(MedianOver(distances, width, kRun) <= std::max(kFaded, 1.5 * scatter))) ++width;
  if (width == 0 || width == widest) return 0;
  width = std::min(width + kRun / 2, widest);

  Parts excess;
  for (const std::vector<double>& part : parts_)
    excess.push_back(BeyondTrend(FromEdge(part, far_edge), widest, widest, true));
  int strong = 0;
  for (int depth = 0; depth < width; ++depth) {
    const std::vector<double> parts = AcrossParts(excess, depth);
    const double level = Median(parts);
    // A galaxy at the edge is much brighter in one part than in another.
    const auto follows = [&](double part) { return part / level > 0.4 && part / level < 2.5; };
    if (std::abs(level) > std::max(kLeastPeak, 5 * scatter) &&
        std::all_of(parts.begin(), parts.end(), follows))
      ++strong;
  }
  return strong >= 2 ? width : 0;
}

void Lines::FindEdgeBand(bool far_edge, std::vector<std::string>& warnings) {
  int width = WidthOfBand(far_edge);
  if (width == 0) return;
  // The sky mesh has taken the foot of a wide band for sky, so that one is measured before the mesh.
  const int widest = count_ / kBandsInSide;
  const bool wide = 4 * width > widest;
  if (wide) width = widest;
  // Vignetting curves as much further in as it does at the edge.
  const std::vector<double> profile = FromEdge(MedianOfParts(with_sky_), far_edge);
  const auto most_beyond_trend = [&](int first) {
    double most = 0;
    for (const double level : BeyondTrend({profile.begin() + first, profile.end()}, widest, widest, false))
      most = std::fmax(most, std::abs(level));
    return most;
  };
  if (wide && most_beyond_trend(0) < 3 * most_beyond_trend(widest)) return;
  Parts excess;
  for (const std::vector<double>& part : wide ? with_sky_ : parts_)
    excess.push_back(BeyondTrend(FromEdge(part, far_edge), width, widest, !wide));
  int lost = 0;
  for (int depth = 0; depth < width; ++depth) {
    const int line = far_edge ? count_ - 1 - depth : depth;
    if (std::isnan(levels_[line])) continue;
    offsets_[line] = OffsetOrBad(AcrossParts(excess, depth));
    lost += std::isnan(offsets_[line]) ? 1 : 0;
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
  // Before the cosmic-ray step, which hides a part of a bright column.
  std::vector<double> levels = MedianOfParts(with_sky_), steps;
  for (int line = 0; line < count_; ++line) levels[line] -= offsets_[line];
  for (int line = 1; line < count_; ++line) steps.push_back(levels[line] - levels[line - 1]);
  const double threshold = std::max(kLeastExcess, 7 * RobustSigma(steps, 0) / std::sqrt(2.0));
  std::vector<std::vector<double>> suspects(count_);
  for (int line = 0; line < count_; ++line) {
    const auto is_like = [&](int other) {
      return std::abs(levels[line] - levels[std::clamp(other, 0, count_ - 1)]) < 0.5 * threshold;
    };
    // Most lines end here, which keeps a sound detector quick.
    if (std::isnan(levels[line]) || (is_like(line - kWidest) && is_like(line + kWidest))) continue;
    suspects[line] = Excess(line, threshold);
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

LineProfiles::LineProfiles(Backend& backend, const Plane<float>& image, int parts)
    : columns_(StartMeasuringLines(backend, image, true, parts)),
      rows_(StartMeasuringLines(backend, image, false, parts)) {}

std::vector<std::vector<double>> LineProfiles::Get(bool columns) {
  const Image<float>& medians = (columns ? columns_ : rows_).Get();
  std::vector<std::vector<double>> parts(medians.height);
  for (int part = 0; part < medians.height; ++part) {
    // LineMedians gives exactly 0 for a line without pixels.
    for (int line = 0; line < medians.width; ++line)
      parts[part].push_back(medians(line, part) == 0 ? NAN : medians(line, part));
    const double middle = Median(parts[part]);
    for (double& level : parts[part]) level -= middle;
  }
  return parts;
}

std::optional<LineFaults> FindLineFaults(LineSample& sample) {
  if (sample.sky_free.empty() || !(sample.noise > 0)) return std::nullopt;
  LineFaults faults;
  for (const bool columns : {true, false}) {
    Lines lines(sample, columns);
    for (const bool far_edge : {false, true}) lines.FindEdgeBand(far_edge, faults.warnings);
    lines.FindBadLines(faults.warnings);
    (columns ? faults.columns : faults.rows) = lines.Offsets(sample.noise);
  }
  return faults.warnings.empty() ? std::nullopt : std::optional(std::move(faults));
}

}  // namespace nightjar
