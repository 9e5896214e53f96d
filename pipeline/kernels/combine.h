// Combining aligned images pixel by pixel. The values of a pixel are sorted, rejection narrows the range
// that is kept, and the result comes from that range.
#pragma once

#include "pipeline/kernels/combine_options.h"
#include "pipeline/kernels/sorting.h"

namespace nightjar {

// Contributes (pixel + zero) * scale. A scale of NaN marks an unused place.
struct CombineInput {
  const float* pixels = nullptr;
  float zero = 0, scale = kNan, weight = 1;

  NIGHTJAR_HD float At(std::ptrdiff_t at) const { return (LoadConstant(pixels + at) + zero) * scale; }
};

// A pixel's values in registers, which only constants can index.
template <int kPlaces>
struct FewValues {
  using Total = float;

  float values[kPlaces];

  NIGHTJAR_HD void Order() { Sort(values); }
  template <class Visit>
  NIGHTJAR_HD void ForEach(Visit visit) {
    NIGHTJAR_UNROLL
    for (int i = 0; i < kPlaces; ++i) visit(i, values[i]);
  }
  NIGHTJAR_HD float At(int index) const {
    float found = values[0];
    NIGHTJAR_UNROLL
    for (int i = 1; i < kPlaces; ++i) found = i <= index ? values[i] : found;
    return found;
  }
  NIGHTJAR_HD FewValues Scratch() const { return *this; }
};

// Any number of them in memory, followed by as much room again.
struct ManyValues {
  using Total = double;  // the rounding of a long sum would show

  float* values;
  int places;
  std::ptrdiff_t stride;

  NIGHTJAR_HD void Order() const {
    int gap = 1;
    while (gap < places / 3) gap = 3 * gap + 1;
    for (; gap >= 1; gap /= 3) {  // Shell's sort needs no stack
      for (int i = gap; i < places; ++i) {
        const float value = At(i);
        int j = i;
        for (; j >= gap && At(j - gap) > value; j -= gap) values[j * stride] = At(j - gap);
        values[j * stride] = value;
      }
    }
  }
  template <class Visit>
  NIGHTJAR_HD void ForEach(Visit visit) const {
    for (int i = 0; i < places; ++i) visit(i, values[i * stride]);
  }
  NIGHTJAR_HD float At(int index) const { return values[Clamp(index, 0, places - 1) * stride]; }
  NIGHTJAR_HD ManyValues Scratch() const {
    const ManyValues copy{values + places * stride, places, stride};
    for (int i = 0; i < places; ++i) copy.values[i * stride] = At(i);
    return copy;
  }
};

// The sorted values from `first` up to, but without, `end`.
struct KeptRange {
  int first, end;

  NIGHTJAR_HD int count() const { return end - first; }
  NIGHTJAR_HD bool Has(int index) const { return (index >= first) & (index < end); }
};

struct Combiner {
  CombineOptions options;
  float least_sigma = 0;  // for kMad: a few values can agree by chance

  template <class Values>
  NIGHTJAR_HD static float Median(const Values& sorted, KeptRange kept) {
    return 0.5f * (sorted.At((kept.first + kept.end - 1) >> 1) + sorted.At((kept.first + kept.end) >> 1));
  }

  // Undefined values go last, and are not kept.
  template <class Values>
  NIGHTJAR_HD static KeptRange Gather(const CombineInput* inputs, std::ptrdiff_t at, Values& values) {
    int defined = 0;
    values.ForEach([&](int i, float& value) {
      const float read = inputs[i].At(at);
      defined += IsDefined(read) ? 1 : 0;
      value = Or(read, kInfinity);
    });
    values.Order();
    return {0, defined};
  }

  template <class Values>
  NIGHTJAR_HD KeptRange Within(Values& sorted, KeptRange kept, float centre, float sigma) const {
    int below = 0, within = 0;
    sorted.ForEach([&](int, float value) {
      below += value < centre - options.low * sigma ? 1 : 0;
      within += value <= centre + options.high * sigma ? 1 : 0;
    });
    return {Max(below, kept.first), Min(within, kept.end)};
  }

  // kMinMax stands for kNone too.
  template <Rejection kRejection, class Values>
  NIGHTJAR_HD KeptRange Reject(Values& sorted, KeptRange all, int inputs) const {
    if constexpr (kRejection == Rejection::kMad) {
      const float centre = Or(Median(sorted, all), 0.f);
      auto deviations = sorted.Scratch();
      deviations.ForEach([&](int, float& value) { value = fabsf(value - centre); });
      deviations.Order();
      KeptRange kept = Within(sorted, all, centre, Max(1.4826f * Median(deviations, all), least_sigma));
      const bool judged = (all.end >= 3) & (kept.count() > 0);
      return {judged ? kept.first : 0, judged ? kept.end : all.end};
    } else if constexpr (kRejection == Rejection::kSigmaClip) {
      return ClipLikeIraf(sorted, all);
    } else {
      // As in IRAF, the counts shrink in proportion where values are missing.
      const float share = options.rejection == Rejection::kNone
                              ? 0.f
                              : Divide(static_cast<float>(all.end), static_cast<float>(inputs));
      return {static_cast<int>(options.low * share + 0.001f),
              all.end - static_cast<int>(options.high * share + 0.001f)};
    }
  }

  template <class Values>
  NIGHTJAR_HD KeptRange ClipLikeIraf(Values& sorted, KeptRange kept) const {
    while (kept.count() >= 3) {
      const float centre = Median(sorted, kept);
      float squares = 0;
      sorted.ForEach([&](int i, float value) { squares += kept.Has(i) ? Square(value - centre) : 0.f; });
      const KeptRange next =
          Within(sorted, kept, centre, sqrtf(squares / static_cast<float>(kept.count() - 1)));
      if (next.count() == kept.count() || next.count() < 1) break;
      kept = next;
    }
    return kept;
  }

  template <class Values>
  NIGHTJAR_HD float Result(Values& sorted, KeptRange kept) const {
    if (options.method == CombineMethod::kMedian) {
      const float median = Median(sorted, kept);
      return kept.count() > 0 ? median : kNan;
    }
    typename Values::Total sum = 0;
    sorted.ForEach([&](int i, float value) { sum += kept.Has(i) ? value : 0.f; });
    const float divisor = options.method == CombineMethod::kMean ? static_cast<float>(kept.count()) : 1.f;
    return kept.count() > 0 ? static_cast<float>(sum) / divisor : kNan;
  }
};

// Up to kPlaces images of equal weight.
template <int kPlaces, Rejection kRejection>
struct CombineFew {
  static constexpr int kPixelsPerThread = 1;

  Combiner combiner;
  CombineInput inputs[kPlaces];
  int input_count;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    FewValues<kPlaces> values;
    KeptRange all = Combiner::Gather(inputs, static_cast<std::ptrdiff_t>(y) * out.width + x, values);
    out(x, y) = combiner.Result(values, combiner.Reject<kRejection>(values, all, input_count));
  }
};

// Any number of images, with weights.
struct CombineMany {
  static constexpr int kPixelsPerThread = 1;

  Combiner combiner;
  const CombineInput* inputs;
  int input_count;
  std::ptrdiff_t first_pixel;  // of the inputs
  float* scratch;              // 2 * input_count values for each pixel of `out`
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const std::ptrdiff_t own = static_cast<std::ptrdiff_t>(y) * out.width + x, at = first_pixel + own;
#ifdef __CUDA_ARCH__
    ManyValues values{scratch + own, input_count,
                      static_cast<std::ptrdiff_t>(out.width) * out.height};  // coalesced
#else
    ManyValues values{scratch + static_cast<std::ptrdiff_t>(y) * out.width * 2 * input_count, input_count, 1};
#endif
    KeptRange kept = Combiner::Gather(inputs, at, values);
    switch (combiner.options.rejection) {
      case Rejection::kMad:
        kept = combiner.Reject<Rejection::kMad>(values, kept, input_count);
        break;
      case Rejection::kSigmaClip:
        kept = combiner.Reject<Rejection::kSigmaClip>(values, kept, input_count);
        break;
      default:
        kept = combiner.Reject<Rejection::kMinMax>(values, kept, input_count);
    }
    const bool weighted = combiner.options.method == CombineMethod::kMean && kept.count() > 0;
    out(x, y) = weighted ? WeightedMean(values, kept, at) : combiner.Result(values, kept);
  }

  // Sorting parted the values from their weights, so each input is found again by its rank. Equal values
  // rank in the order of their images.
  NIGHTJAR_HD float WeightedMean(const ManyValues& sorted, KeptRange kept, std::ptrdiff_t at) const {
    const float lowest = sorted.At(kept.first), highest = sorted.At(kept.end - 1);
    int low_rank = kept.first, high_rank = kept.end - 1;
    while (low_rank > 0 && sorted.At(low_rank - 1) == lowest) --low_rank;
    while (high_rank > 0 && sorted.At(high_rank - 1) == highest) --high_rank;
    double sum = 0, total = 0;
    for (int i = 0; i < input_count; ++i) {
      const float value = inputs[i].At(at);
      const bool used = value == lowest    ? kept.Has(low_rank++)
                        : value == highest ? kept.Has(high_rank++)
                                           : value > lowest && value < highest;
      if (used) sum += static_cast<double>(inputs[i].weight) * value, total += inputs[i].weight;
    }
    return total > 0 ? static_cast<float>(sum / total) : kNan;
  }
};

}  // namespace nightjar
