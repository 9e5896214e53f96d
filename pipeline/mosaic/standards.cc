#include "pipeline/mosaic/standards.h"

#include <algorithm>
#include <numbers>

#include "pipeline/fits/tiles/table.h"
#include "pipeline/mosaic/network.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::mosaic {
namespace {

// Each stack's zero point at a colour of 0, and after those the colour term.
class CommonColourFit {
 public:
  explicit CommonColourFit(std::vector<const Standards*> stacks)
      : stacks_(std::move(stacks)), solution_(stacks_.size() + 1) {
    for (std::size_t k = 0; k < stacks_.size(); ++k) {
      std::vector<double> own;
      for (const Standards::Star& star : stacks_[k]->stars) own.push_back(star.zero_point);
      solution_[k][0] = Median(own);
    }
  }

  void Improve() {
    const double excess = ExcessVariance();
    Network network(solution_.size());
    weights_.assign(stacks_.size(), 0);
    for (std::size_t k = 0; k < stacks_.size(); ++k) {
      for (const Standards::Star& star : stacks_[k]->stars) {
        const double variance = star.variance + excess,
                     surprise = std::pow(ResidualOf(k, star), 2) / (6 * variance);
        const double weight = 1 / (variance * (1 + surprise * surprise));
        network.Tie({k, {1, 0, 0}}, {stacks_.size(), {-star.colour, 0, 0}}, star.zero_point, weight);
        weights_[k] += weight;
      }
    }
    solution_ = network.Solve();
  }

  double magnitude(std::size_t stack) const { return solution_[stack][0]; }
  double error(std::size_t stack) const { return 1 / std::sqrt(weights_[stack]); }

 private:
  double ResidualOf(std::size_t stack, const Standards::Star& star) const {
    return star.zero_point - solution_[stack][0] - solution_.back()[0] * star.colour;
  }

  // What the catalogue and the flat add, by the brightest stars.
  double ExcessVariance() const {
    constexpr std::size_t kBrightest = 10;
    constexpr double kLeast = 0.002;  // magnitudes
    std::vector<double> residuals, variances;
    for (std::size_t k = 0; k < stacks_.size(); ++k) {
      const std::span<const Standards::Star> stars = stacks_[k]->stars;
      for (const Standards::Star& star : stars.first(std::min(stars.size(), kBrightest)))
        residuals.push_back(ResidualOf(k, star)), variances.push_back(star.variance);
    }
    return std::max(std::pow(RobustSigma(residuals, 0), 2) - Median(variances), kLeast * kLeast);
  }

  std::vector<const Standards*> stacks_;
  std::vector<Network::Terms> solution_;
  std::vector<double> weights_;
};

}  // namespace

Standards ReadStandards(const FitsFile& file) {
  constexpr std::size_t kMostStars = 300;
  constexpr double kLeastSnr = 20;
  const auto hdu = std::ranges::find_if(file.hdus, [](const Hdu& one) {
    return !one.compressed && one.header.Text("XTENSION") == "BINTABLE" &&
           one.header.Text("EXTNAME") == "MATCHES";
  });
  if (hdu == file.hdus.end()) return {};
  const absl::StatusOr<TileTable> table = TileTable::Open(*hdu);
  if (!table.ok()) return {};
  Standards standards{hdu->header.Text("BAND").value_or("") + " " + hdu->header.Text("COLOUR").value_or("")};
  const bool coloured = hdu->header.Has("COLOUR");
  for (std::size_t row = 0; row < table->rows() && standards.stars.size() < kMostStars; ++row) {
    const auto cell = [&](std::string_view name) {
      return table->Number(table->Find(name), row).value_or(NAN);
    };
    const double flux = cell("FLUX"), error = cell("FLUX_ERROR"), colour = coloured ? cell("COLOUR") : 0;
    const Standards::Star star{cell("MAG") + 2.5 * std::log10(flux),
                               std::pow(2.5 / std::numbers::ln10 * error / flux, 2), colour};
    if (cell("FLAGS") == 0 && flux > kLeastSnr * error &&
        std::isfinite(star.zero_point + star.variance + colour))
      standards.stars.push_back(star);
  }
  std::ranges::stable_sort(standards.stars, {}, &Standards::Star::variance);
  return standards;
}

void LevelZeroPoints(std::span<const Standards* const> standards, std::span<ZeroPoint> zero_points) {
  constexpr std::size_t kLeastStars = 8;
  constexpr int kRounds = 10;
  constexpr double kApertureError = 0.0015;  // magnitudes; the apertures follow each stack's seeing
  std::vector<std::size_t> members;
  std::vector<const Standards*> stacks;
  for (std::size_t k = 0; k < standards.size(); ++k) {
    if (standards[k]->stars.size() >= kLeastStars && !std::isnan(zero_points[k].magnitude) &&
        (stacks.empty() || standards[k]->band == stacks[0]->band))
      members.push_back(k), stacks.push_back(standards[k]);
  }
  if (members.size() < 2) return;
  CommonColourFit fit(stacks);
  for (int round = 0; round < kRounds; ++round) fit.Improve();
  std::vector<double> offsets;
  for (std::size_t k = 0; k < members.size(); ++k)
    offsets.push_back(zero_points[members[k]].magnitude - fit.magnitude(k));
  const double offset = Median(offsets);
  for (std::size_t k = 0; k < members.size(); ++k) {
    ZeroPoint& own = zero_points[members[k]];
    own.magnitude = fit.magnitude(k) + offset, own.error = std::hypot(fit.error(k), kApertureError);
  }
}

}  // namespace nightjar::mosaic
