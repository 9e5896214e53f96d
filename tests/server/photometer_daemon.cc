// nightjard with one more kind, which takes the frames of INSTRUME = 'Photometer' and makes tables of their
// mean levels. It is the whole of what a kind must supply.
#include "pipeline/base/status.h"
#include "pipeline/engine/engine.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/products/writer.h"
#include "server/daemon/daemon.h"
#include "server/web/page.h"

namespace nightjar {
namespace {

class PhotometerEngine final : public Engine {
 public:
  using Engine::Engine;

  StackSummary summary() const override { return SummaryOf(live_); }

 private:
  using Results = std::vector<FrameResult>;

  static FrameResult Measure(const std::string& id, const RawFrame& raw) {
    return {.id = id,
            .status = FrameStatus::kStacked,
            .figures = {{"level", MeanOf(raw.images[0]).value_or(NAN)}}};
  }

  FrameResult MeasureAgain(std::size_t index) const {
    if (frames()[index].excluded) return Unreduced(index);
    const StoredFrame& frame = stored()[index];
    const auto raw = frame.load();
    return raw.ok() ? Measure(frame.id, **raw)
                    : FrameResult{frame.id, FrameStatus::kFailed, MessageOf(raw.status())};
  }

  static StackSummary SummaryOf(const Results& results) {
    StackSummary summary;
    for (const FrameResult& result : results)
      summary.frames += result.status == FrameStatus::kStacked ? 1 : 0;
    return summary;
  }

  static Product ProductOf(std::string_view name, const Results& results) {
    std::vector<std::string> ids;
    std::vector<double> levels;
    for (const FrameResult& result : results) {
      if (result.status == FrameStatus::kStacked)
        ids.push_back(result.id), levels.push_back(result.figures.at("level"));
    }
    Product product{.name = std::string(name)};
    if (name == "levels") {
      product.extensions = {TableExtension{"LEVELS", {{"FRAME", "", ids}, {"LEVEL", "adu", levels}}}};
      return product;
    }
    const Image<float> strip(static_cast<int>(levels.size()), 1);
    std::copy(levels.begin(), levels.end(), strip.pixels().begin());
    product.extensions = {
        ImageExtension{"STRIP", AsRawImage(strip)},
        TableExtension{"COUNT", {{"FRAMES", "", std::vector<std::int64_t>{std::ssize(ids)}}}}};
    return product;
  }

  FrameResult Reduce(const StoredFrame& frame, const RawFrame& raw) override {
    return live_.emplace_back(Measure(frame.id, raw));
  }

  CoroutineJob Rebuild() override {
    Results results;
    while (results.size() < stored().size()) {
      results.push_back(MeasureAgain(results.size()));
      co_yield {};
    }
    SetResults(live_ = results);
    co_return absl::OkStatus();
  }

  CoroutineJob Compute(ReducedFrameSink, Finished& finished) override {
    for (std::size_t k = 0; k < stored().size(); ++k) finished.frames.push_back(MeasureAgain(k));
    finished.summary = SummaryOf(finished.frames);
    for (const ProductType& type : kind().products) {
      if (finished.summary.frames > 0) finished.products.push_back(ProductOf(type.name, finished.frames));
    }
    co_return absl::OkStatus();
  }

  absl::StatusOr<Product> MakeLiveProduct(std::string_view name) override { return ProductOf(name, live_); }
  void Clear() override { live_.clear(); }

  Results live_;
};

int RunWithPhotometer(int argc, char** argv) {
  static const Kind photometer = {
      .name = "photometer",
      .takes = [](const FrameInfo& frame) { return frame.instrument == "Photometer"; },
      .make_engine = [](EngineSetup setup) -> std::unique_ptr<Engine> {
        return std::make_unique<PhotometerEngine>(std::move(setup));
      },
      .products = {{"levels", "tables"}, {"strip_chart", "charts"}},
      .figures = {{"level", "ADU", "The mean of the raw pixels.", {"Level"}}}};
  DaemonParts parts = {OpenDevice, web::AddPage};
  parts.kinds.insert(parts.kinds.begin(), &photometer);
  RunDaemon(argc, argv, parts);
}

}  // namespace
}  // namespace nightjar

int main(int argc, char** argv) {
  return nightjar::RunWithPhotometer(argc, argv);
}
