#include "pipeline/instrument/ceiling.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>

#include "pipeline/fits/text.h"
#include "pipeline/instrument/timing.h"

namespace nightjar {
namespace {

constexpr double kTopOf14Bits = 16383;

// Whether a converter ends at `value`, or no more than `slack` above it.
bool EndsConverter(double value, double slack) {
  return std::ranges::any_of(std::array{8, 10, 12, 14, 15, 16}, [&](int bits) {
    const double shortfall = std::ldexp(1.0, bits) - 1 - value;
    return shortfall > -0.1 && shortfall < slack + 0.1;
  });
}

// The top of one amplifier's histogram. Values are the camera's: not multiplied by averaged coadds.
class TopValues {
 public:
  TopValues(RawImage image, Rect data, double step)
      : image_(std::move(image)), data_(data), reach_(3.5 * step) {}

  double highest() const { return highest_; }

  // For a search that may need every row. One core would take longer over that than a GPU over the whole
  // frame.
  void ReadAllRows() {
    tops_.resize(data_.height);
    tbb::parallel_for(tbb::blocked_range(0, data_.height, 256), [&](const tbb::blocked_range<int>& rows) {
      for (int row = rows.begin(); row < rows.end(); ++row) tops_[row] = TopOfRow(data_.y + row);
    });
  }

  // Takes in rows `first`, `first + stride` and so on.
  void Scan(int first, int stride) {
    for (int y = data_.y + first; y < data_.top(); y += stride) {
      const double top = tops_.empty() ? TopOfRow(y) : tops_[y - data_.y];
      highest_ = std::max(highest_, top);
      if (top > highest_ - reach_) rows_.emplace_back(y, top);
    }
  }

  struct Counts {
    int highest = 0;        // pixels at the highest value
    int below = 0;          // at the three values under it
    bool flat_top = false;  // two of the highest lie side by side
  };

  Counts Count() const {
    constexpr int kEnoughRows = 64;
    Counts counts;
    int rows = 0;
    for (const auto& [y, top] : rows_) {
      if (top <= highest_ - reach_) continue;
      if (++rows > kEnoughRows && counts.highest > 0) break;
      bool previous = false;
      for (const Image<float> row = RunOfPixels(image_, data_.x, y, data_.width);
           const float value : row.pixels()) {
        const bool at_top = value == static_cast<float>(highest_);
        counts.highest += at_top, counts.below += !at_top && value > highest_ - reach_;
        counts.flat_top = counts.flat_top || (at_top && previous);
        previous = at_top;
      }
    }
    return counts;
  }

 private:
  double TopOfRow(int y) const { return HighestInRun(image_, data_.x, y, data_.width); }

  RawImage image_;
  Rect data_;
  double reach_;
  double highest_ = -INFINITY;
  std::vector<double> tops_;                  // of every row, or of none
  std::vector<std::pair<int, double>> rows_;  // that may reach the top, with their highest value
};

// Stops at a value of `known` or more. A science frame is read whole only while it fits into 14 bits, or if
// the first look finds a tie for the highest value.
TopValues SearchTop(const RawImage& image, Rect data, double known, const RawFrame& frame) {
  constexpr std::size_t kFirstLook = 1 << 17;  // pixels
  const int stride = static_cast<int>(std::clamp<std::size_t>(data.area() / kFirstLook, 1, data.height));
  TopValues top(image, data, std::max(frame.values.step, 1.0));
  top.Scan(0, stride);
  if (stride == 1 || top.highest() >= known) return top;
  const bool in_full = frame.info.type != FrameType::kScience || top.Count().highest > 1;
  for (int first = 1; first < stride && top.highest() < known; ++first) {
    if (!in_full && (top.highest() > kTopOf14Bits || frame.values.step != 1)) break;
    if (first == 1) top.ReadAllRows();
    top.Scan(first, stride);
  }
  return top;
}

// The value at which the pixels pile up, if that is under `known`. Noise and stars thin out towards the top
// of a histogram, and only clipping ends one with a spike.
std::optional<double> ClippedAt(const TopValues& top, double known, const PixelSample& sample, int coadds) {
  const double highest = top.highest();
  if (!(highest > 0 && highest < known)) return std::nullopt;
  const auto [count, below, flat_top] = top.Count();
  if (count <= below) return std::nullopt;
  // Some drivers stop a few values short, and binning adds several pixels' ceilings.
  const auto ends_converter = [&](double slack) {
    return EndsConverter(highest, slack) || EndsConverter(highest / coadds, slack);
  };
  const bool clipped = (highest > 4000 && ends_converter(0)) ||
                       (count > 1 && ends_converter(1e-3 * highest)) ||
                       (count >= 6 && flat_top && sample.noisy());
  return clipped ? std::optional(highest) : std::nullopt;
}

// For one coadd. Many programs write the frame's own maximum as DATAMAX, so that counts only if it is a
// converter's last value or its comment calls it saturation. A card that describes the converter says nothing
// of pixels that were scaled up or summed in bins, which `highest` gives away.
std::optional<double> StatedCeiling(const Fields& fields, double step, double highest) {
  const std::optional<double> most = fields.header().Number("DATAMAX");
  if (most > 1 && Contains(LowerCase(fields.header().Comment("DATAMAX")), "satur")) return most;
  std::optional<double> ceiling;
  if (const auto bits = fields.Number(HeaderField::kBitDepth); bits >= 8 && bits < 16) {
    ceiling = (std::exp2(*bits) - 1) * step;
  } else if (most > 4000 && EndsConverter(*most, step - 1)) {
    ceiling = most;
  }
  return ceiling >= highest ? ceiling : std::nullopt;
}

}  // namespace

void FindCeilings(const Fields& fields, const PixelSample& sample, RawFrame& frame) {
  const double averaged = AveragedCoadds(fields), coadds = frame.info.coadds;
  const double step = std::max(frame.values.step, 1.0);
  for (Amplifier& amplifier : frame.amplifiers) {
    RawImage image = frame.images[amplifier.image];
    if (!(image.bscale > 0)) continue;
    image.bscale /= averaged, image.bzero /= averaged;
    const auto lower_to = [&](double ceiling) {
      amplifier.ceiling = std::min(amplifier.ceiling.value_or(INFINITY), ceiling * averaged);
      amplifier.saturation = std::min(amplifier.saturation.value_or(INFINITY), *amplifier.ceiling / coadds);
    };
    // Shifted bits never reach the type's last value, and some converters never give their own last.
    if (step > 1 && amplifier.ceiling) lower_to(*amplifier.ceiling / averaged + 1 - 2 * step);

    const double known = amplifier.saturation.value_or(INFINITY) * coadds / averaged;
    const TopValues top = SearchTop(image, amplifier.data, known, frame);
    if (const auto clipped = ClippedAt(top, known, sample, frame.info.coadds)) lower_to(*clipped);
    const double summed = coadds / averaged;
    if (const auto stated = StatedCeiling(fields, step, top.highest() / summed)) lower_to(*stated * summed);
  }
}

}  // namespace nightjar
