#include "client/cli/simulator/camera.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "client/cli/simulator/random.h"
#include "pipeline/geometry/measures.h"

namespace nightjar::simulator {
namespace {

// Each effect has its own random stream, so that turning one off leaves the others as they were.
enum Stream : std::uint64_t { kFlat = 1, kHot, kDead, kBias, kOptics, kNoise, kCosmicRays };

Random RandomFor(const CameraOptions& camera, Stream stream, const Exposure& exposure = {}) {
  return Random(camera.seed, stream + (static_cast<std::uint64_t>(exposure.number) << 8) +
                                 (std::uint64_t{exposure.noise_seed} << 32));
}

constexpr float kResponseStart = -1024, kResponseStep = 32;  // true ADU
constexpr int kResponseSteps = 8192;

Point CentreOf(const CameraOptions& camera) {
  return {(camera.width - 1) / 2.0, (camera.height - 1) / 2.0};
}

bool SeesNightSky(FrameType type) {
  return type == FrameType::kScience || type == FrameType::kSky || type == FrameType::kUnknown;
}

// Inverts the linearity polynomial by bisection. It must rise over the raw range.
std::vector<float> MakeResponse(const std::vector<double>& coefficients) {
  std::vector<float> response(coefficients.empty() ? 0 : kResponseSteps + 1);
  for (std::size_t i = 0; i < response.size(); ++i) {
    double low = -4096, high = 70000;
    while (high - low > 1e-3) {
      const double raw = (low + high) / 2;
      double linear = 0;
      for (auto c = coefficients.rbegin(); c != coefficients.rend(); ++c) linear = (linear + *c) * raw;
      (linear < kResponseStart + kResponseStep * i ? low : high) = raw;
    }
    response[i] = static_cast<float>(low);
  }
  return response;
}

void ApplyResponse(const std::vector<float>& response, std::span<float> values) {
  for (float& value : values) {
    const float place = std::clamp((value - kResponseStart) / kResponseStep, 0.0f, kResponseSteps - 0.5f);
    const int step = static_cast<int>(place);
    value = response[step] + (place - step) * (response[step + 1] - response[step]);
  }
}

Image<float> MakeFlat(const CameraOptions& camera) {
  Image<float> flat(camera.width, camera.height);
  if (camera.flat_scatter > 0) RandomFor(camera, kFlat).FillNormal(flat.pixels());
  const Point centre = CentreOf(camera);
  const double loss = camera.vignetting / std::max(1.0, centre.x * centre.x + centre.y * centre.y);
  for (int y = 0; y < flat.height; ++y) {
    for (int x = 0; x < flat.width; ++x) {
      const double r2 = (x - centre.x) * (x - centre.x) + (y - centre.y) * (y - centre.y);
      flat(x, y) = static_cast<float>((1 - loss * r2) * (1 + camera.flat_scatter * flat(x, y)));
    }
  }
  std::vector<float> sample;
  for (std::size_t i = 0; i<flat.size(); i += flat.size()>(1 << 20) ? 13 : 1)
    sample.push_back(flat.pixels()[i]);
  const auto median = sample.begin() + std::ssize(sample) / 2;
  std::nth_element(sample.begin(), median, sample.end());
  for (float& response : flat.pixels()) response /= *median;
  return flat;
}

// Wavy bands about 130 pixels apart.
Image<float> MakeFringes(const CameraOptions& camera) {
  Image<float> fringes(camera.width, camera.height);
  if (camera.fringes == 0) return fringes;
  std::vector<float> sines(camera.width), cosines(camera.width);
  for (int x = 0; x < camera.width; ++x) {
    sines[x] = static_cast<float>(camera.fringes * std::sin(x / 21.0));
    cosines[x] = static_cast<float>(camera.fringes * std::cos(x / 21.0));
  }
  for (int y = 0; y < camera.height; ++y) {
    const float phase = y / 90.0f + 2.5f * std::cos(y / 140.0f), c = std::cos(phase), s = std::sin(phase);
    for (int x = 0; x < camera.width; ++x) fringes(x, y) = sines[x] * c + cosines[x] * s;
  }
  return fringes;
}

std::vector<Pixel> PickPixels(const CameraOptions& camera, double share, Random& random) {
  std::vector<Pixel> pixels(std::lround(share * camera.width * camera.height));
  for (Pixel& pixel : pixels) pixel = {random.Below(camera.width), random.Below(camera.height)};
  return pixels;
}

// In order of rows.
std::vector<CosmicRayHit> DrawCosmicRays(const CameraOptions& camera, const Exposure& exposure) {
  Random random = RandomFor(camera, kCosmicRays, exposure);
  std::vector<CosmicRayHit> hits;
  for (int track = 0; track < exposure.cosmic_rays; ++track) {
    const Point start{random.Uniform(0, camera.width), random.Uniform(0, camera.height)};
    const double angle = random.Uniform(0, 2 * std::numbers::pi), adu = random.Uniform(500, 8000);
    for (int step = random.Below(6); step >= 0; --step) {
      const double x = start.x + step * std::cos(angle), y = start.y + step * std::sin(angle);
      if (x < 0 || y < 0 || x >= camera.width || y >= camera.height) continue;
      hits.push_back(
          {static_cast<int>(x), static_cast<int>(y), static_cast<float>(adu * random.Uniform(0.7, 1.3))});
    }
  }
  std::stable_sort(hits.begin(), hits.end(),
                   [](const auto& a, const auto& b) { return std::pair(a.y, a.x) < std::pair(b.y, b.x); });
  hits.erase(std::unique(hits.begin(), hits.end(),
                         [](const auto& a, const auto& b) { return a.x == b.x && a.y == b.y; }),
             hits.end());
  return hits;
}

void DrawTrail(const Trail& trail, double fwhm, const Image<float>& light) {
  const double angle = std::atan2(trail.to.y - trail.from.y, trail.to.x - trail.from.x),
               sigma = fwhm / 2.3548;
  const double per_x = -std::sin(angle) / sigma, per_y = std::cos(angle) / sigma;
  for (int y = 0; y < light.height; ++y) {
    for (int x = 0; x < light.width; ++x) {
      const double d = (x - trail.from.x) * per_x + (y - trail.from.y) * per_y;
      if (std::abs(d) < 6) light(x, y) += static_cast<float>(trail.peak * std::exp(-0.5 * d * d));
    }
  }
}

// The scene's WCS as a frame would have it, with the tangent point at the pixel `reference`.
Wcs FrameWcs(const Wcs& scene, const Affine& to_scene, Point reference) {
  Wcs wcs = scene;
  wcs.tangent_point = scene.ToSky(to_scene(reference));
  wcs.to_plane = {};  // ToPixel now gives degrees on the new tangent plane
  constexpr double kStep = 100;
  const Point right = wcs.ToPixel(scene.ToSky(to_scene({reference.x + kStep, reference.y})));
  const Point up = wcs.ToPixel(scene.ToSky(to_scene({reference.x, reference.y + kStep})));
  wcs.to_plane = Affine{right.x / kStep, up.x / kStep, 0, right.y / kStep, up.y / kStep, 0}.After(
      Affine::Shift(-reference.x, -reference.y));
  return wcs;
}

}  // namespace

CameraOptions InfraredCamera(int width, int height, std::uint64_t seed) {
  return {.name = "SIMCAM-NIR",
          .seed = seed,
          .width = width,
          .height = height,
          .infrared = true,
          .gain = 4,
          .read_noise = 15,
          .bias = 250,
          .dark_current = 0.3,
          .hot_pixels = 0.002,
          .dead_pixels = 0.001,
          .vignetting = 0.15,
          .flat_scatter = 0.03,
          .fringes = 0.01};
}

CameraOptions CcdCamera(int width, int height, std::uint64_t seed) {
  return {.name = "SIMCAM-CCD",
          .seed = seed,
          .width = width,
          .height = height,
          .bias = 1000,
          .bias_pattern = 2,
          .bias_drift = 6,
          .overscan = 32,
          .dark_current = 0.1,
          .hot_pixels = 0.001,
          .dead_pixels = 0.0005,
          .vignetting = 0.15,
          .flat_scatter = 0.015};
}

std::shared_ptr<const Distortion> RandomDistortion(int width, int height, int order, double pixels,
                                                   std::uint64_t seed) {
  Random random(seed, kOptics);
  auto distortion = std::make_shared<Distortion>();
  distortion->order = std::min(order, Distortion::kMaxOrder);
  distortion->origin = {(width - 1) / 2.0, (height - 1) / 2.0};
  distortion->unit = std::max(width, height) / 2.0;
  for (int degree = 2; degree <= distortion->order; ++degree) {
    for (int q = 0; q <= degree; ++q) {
      distortion->x[Distortion::Term(degree - q, q)] = random.Normal(0, 2 * pixels / (degree * degree));
      distortion->y[Distortion::Term(degree - q, q)] = random.Normal(0, 2 * pixels / (degree * degree));
    }
  }
  return distortion;
}

std::string Exposure::name() const {
  return fmt::format("frame{:04}.fits", number);
}

Camera::Camera(CameraOptions options)
    : options_(std::move(options)),
      flat_(MakeFlat(options_)),
      dark_rate_(options_.width, options_.height),
      fringes_(MakeFringes(options_)),
      bias_pattern_(options_.width),
      response_(MakeResponse(options_.linearity)) {
  Random hot = RandomFor(options_, kHot), dead = RandomFor(options_, kDead),
         bias = RandomFor(options_, kBias);
  std::fill_n(dark_rate_.storage.get(), dark_rate_.size(), static_cast<float>(options_.dark_current));
  hot_pixels_ = PickPixels(options_, options_.hot_pixels, hot);
  for (const Pixel& p : hot_pixels_) dark_rate_(p.x, p.y) = static_cast<float>(hot.Uniform(20, 500));
  dead_pixels_ = PickPixels(options_, options_.dead_pixels, dead);
  for (const Pixel& p : dead_pixels_) flat_(p.x, p.y) = 0;
  for (float& column : bias_pattern_) column = static_cast<float>(bias.Normal(0, options_.bias_pattern));
}

std::string Camera::NameOf(const Exposure& exposure) const {
  std::string name = exposure.name();
  return options_.detector.empty() ? name : name.insert(name.rfind('.'), "_" + options_.detector);
}

View Camera::ViewOf(const Exposure& exposure) const {
  const Point centre = CentreOf(options_);
  const double radians = exposure.rotation * std::numbers::pi / 180, c = std::cos(radians),
               s = std::sin(radians);
  const Affine turn{c, -s, centre.x + exposure.shift.x, s, c, centre.y + exposure.shift.y};
  return {.to_scene = turn.After(Affine::Shift(-centre.x, -centre.y)),
          .distortion = options_.distortion.get(),
          .hours = absl::ToDoubleHours(exposure.start - kEpoch) + exposure.seconds / 7200,
          .fwhm = exposure.fwhm,
          .elongation = exposure.elongation,
          .elongation_angle = exposure.elongation_angle,
          .transparency = exposure.transparency};
}

Image<float> Camera::Light(const Scene& scene, const Exposure& exposure) const {
  Image<float> light(options_.width, options_.height);
  const bool night = SeesNightSky(exposure.type);
  if (!night && exposure.type != FrameType::kFlat) return light;
  const Point centre = CentreOf(options_);
  const float slope = static_cast<float>(exposure.sky * exposure.sky_gradient.x / light.width);
  const float fringe_light = night ? static_cast<float>(exposure.sky) : 0;
  for (int y = 0; y < light.height; ++y) {
    const float first = static_cast<float>(
        exposure.sky * (1 + exposure.sky_gradient.y * (y - centre.y) / light.height) - slope * centre.x);
    float* row = &light(0, y);
    const float* fringes = &fringes_(0, y);
    for (int x = 0; x < options_.width; ++x) row[x] = first + slope * x + fringe_light * fringes[x];
  }
  if (night) Render(scene, ViewOf(exposure), light);
  if (exposure.trail) DrawTrail(*exposure.trail, exposure.fwhm, light);
  return light;
}

Image<std::uint16_t> Camera::ReadOut(const Image<float>& light, const Exposure& exposure,
                                     const std::vector<CosmicRayHit>& hits) const {
  const int width = options_.width, raw_width = width + options_.overscan;
  Random random = RandomFor(options_, kNoise, exposure);
  const float level = static_cast<float>(random.Normal(options_.bias, options_.bias_drift));
  // Without an overscan to take it off first, the bias is part of what the linearity polynomial sees.
  const float level_after = options_.overscan > 0 ? level : 0, level_before = level - level_after;
  const float seconds = exposure.seconds, per_electron = 1 / options_.gain;
  const float read_sigma = options_.read_noise / options_.gain;
  const float ceiling = options_.saturation > 0 ? std::min(options_.saturation, 65535.0) : 65535;

  Image<std::uint16_t> pixels(raw_width, options_.height);
  std::vector<float> normal(raw_width), row(raw_width);
  auto hit = hits.begin();
  for (int y = 0; y < options_.height; ++y) {
    if (options_.noise) random.FillNormal(normal);
    const float *incoming = &light(0, y), *flat = &flat_(0, y), *dark = &dark_rate_(0, y);
    for (int x = 0; x < width; ++x) {
      const float adu = seconds * (incoming[x] * flat[x] + dark[x]);
      const float sigma = std::sqrt(std::max(adu, 0.0f) * per_electron + read_sigma * read_sigma);
      row[x] = adu + sigma * normal[x] + bias_pattern_[x] + level_before;
    }
    for (; hit != hits.end() && hit->y == y; ++hit) row[hit->x] += hit->adu;
    if (!response_.empty()) ApplyResponse(response_, std::span(row).first(width));
    for (int x = width; x < raw_width; ++x) row[x] = read_sigma * normal[x];
    std::uint16_t* out = &pixels(0, y);
    const float offset = level_after + 0.5f;  // truncation then rounds
    for (int x = 0; x < raw_width; ++x) {
      out[x] = static_cast<std::uint16_t>(std::min(std::max(row[x] + offset, 0.0f), ceiling));
    }
  }
  return pixels;
}

FrameInfo Camera::InfoOf(const Scene& scene, const Exposure& exposure) const {
  FrameInfo info;
  info.name = NameOf(exposure);
  info.type = exposure.type;
  info.detector = info.instrument = options_.name;
  if (!options_.detector.empty()) info.detector = options_.detector;
  info.infrared = options_.infrared;
  info.filter = exposure.filter;
  info.width = options_.width;
  info.height = options_.height;
  info.exposure = exposure.seconds;
  info.start = exposure.start;
  if (!SeesNightSky(exposure.type)) {
    info.target = exposure.type == FrameType::kBias   ? "bias"
                  : exposure.type == FrameType::kDark ? "dark"
                                                      : "flat";
    return info;
  }
  info.target = exposure.target;
  if (exposure.wcs_error) {
    const Affine believed =
        Affine::Shift(exposure.wcs_error->x, exposure.wcs_error->y).After(ViewOf(exposure).to_scene);
    info.distortion = options_.distortion;
    info.wcs = FrameWcs(scene.wcs, believed, info.distortion ? info.distortion->origin : CentreOf(options_));
    info.pointing = info.wcs->ToSky(CentreOf(options_));
    info.pixel_scale = 3600 * PixelScaleOf(*info.wcs);
  }
  return info;
}

Frame Camera::Expose(const Scene& scene, const Exposure& exposure) const {
  Frame frame;
  frame.info = InfoOf(scene, exposure);
  frame.to_scene = ViewOf(exposure).to_scene;
  frame.cosmic_rays = DrawCosmicRays(options_, exposure);
  const Image<float> light = Light(scene, exposure);
  if (const auto& response = options_.bayer_response) {
    frame.info.bayer_pattern = "RGGB";
    for (int y = 0; y < light.height; ++y) {
      for (int x = 0; x < light.width; ++x) light(x, y) *= (*response)[x % 2 + 2 * (y % 2)];
    }
  }
  frame.pixels = ReadOut(light, exposure, frame.cosmic_rays);

  frame.amplifier.data = {0, 0, options_.width, options_.height};
  if (options_.overscan > 0)
    frame.amplifier.overscan = {options_.width, 0, options_.overscan, options_.height};
  frame.amplifier.gain = options_.gain;
  frame.amplifier.read_noise = options_.read_noise;
  if (options_.saturation > 0) frame.amplifier.saturation = options_.saturation;

  std::vector<Keyword> keywords = Describe(frame.info, frame.amplifier);
  if (!options_.detector.empty()) keywords.push_back({"CCDNUM", options_.detector});
  for (const Keyword& extra : exposure.keywords) {
    std::erase_if(keywords, [&](const Keyword& keyword) { return keyword.name == extra.name; });
    keywords.push_back(extra);
  }
  for (const Keyword& keyword : keywords) frame.cards.push_back(Card(keyword));
  return frame;
}

}  // namespace nightjar::simulator
