// The products of an observation. The worker only downloads; the caller's thread encodes.
#include <algorithm>
#include <future>

#include "pipeline/base/status.h"
#include "pipeline/engine/stack_sample.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/file.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/products/colour_preview.h"
#include "pipeline/products/compression.h"
#include "pipeline/products/table_csv.h"
#include "pipeline/products/writer.h"
#include "server/base/product_memory.h"
#include "server/observations/hosted_observation.h"

namespace nightjar {
namespace {

constexpr std::size_t kLongestStem = 200;  // bytes, which leaves room for suffixes in a file name

// A client's text as a file name without a folder.
std::string SafeStem(const FrameRecord& frame) {
  std::string stem = FitsStem(frame.name());
  if (stem.size() > kLongestStem) stem = ToAscii(stem).substr(0, kLongestStem);
  std::replace_if(
      stem.begin(), stem.end(), [](unsigned char c) { return c < ' ' || c == '/' || c == '\\'; }, '_');
  if (stem.empty() || stem.front() == '.') stem.insert(0, "frame");
  return stem;
}

// Empty unless its result shows why.
std::string WhyNotReduced(const FrameResult& frame) {
  if (frame.excluded) return "it is excluded: restore it to have it reduced";
  return frame.status == FrameStatus::kFailed ? "it cannot be reduced: " + frame.reason : "";
}

ProductFile Encoded(ProductFile file) {
  file.bytes = std::exchange(file.encode, nullptr)(nullptr);
  return file;
}

}  // namespace

absl::StatusOr<ProductFile> AsCsv(ProductFile file) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::string csv, ProductCsv(file.bytes));
  file.bytes = SharedBytes::Own(std::move(csv));
  file.file_name = FitsStem(file.file_name) + ".csv";
  return file;
}

absl::StatusOr<ProductFile> Compressed(ProductFile file) {
  NIGHTJAR_ASSIGN_OR_RETURN(file.bytes, CompressProduct(file.bytes));
  file.file_name += ".fz";
  return file;
}

absl::StatusOr<ProductFile> HostedObservation::SharedProduct::Get(
    std::uint64_t not_before, std::uint64_t variant,
    const std::function<absl::StatusOr<ProductFile>()>& make) {
  std::lock_guard lock(mutex_);
  if (!file_ || file_->revision < not_before || variant_ != variant) {
    file_.reset();
    NIGHTJAR_ASSIGN_OR_RETURN(file_, make());
    variant_ = variant;
    made_ = Clock::now();
  }
  return *file_;
}

void HostedObservation::SharedProduct::ForgetIfStale() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !file_ || SecondsBetween(made_) <= 5) return;
  if (file_->encode || file_->bytes.bytes.size() > (64 << 10)) file_.reset();
}

void HostedObservation::ForgetStaleProducts() {
  if (!live()) return;
  for (auto& [name, product] : live_products_) product.ForgetIfStale();
  for (SharedProduct* product : {&latest_frame_, &latest_science_, &preview_}) product->ForgetIfStale();
}

ProductFile HostedObservation::Stamped(const std::string& suffix) const {
  const ObservationView view = View();
  return {.file_name = view.name + suffix, .revision = view.revision, .stacked_frames = view.stack.frames};
}

ProductFile HostedObservation::FrameToEncode(ProductFile stamp, const std::string& frame_id,
                                             Product product) const {
  const auto frame = history_->FindFrame(frame_id);
  stamp.file_name = (frame.ok() ? SafeStem((*frame)->record) : "frame") + ".fits";
  stamp.frame_id = frame_id;
  const auto held = std::make_shared<const Product>(std::move(product));
  const std::shared_future<SharedBytes> common =
      std::async(std::launch::deferred, [held] { return EncodeProduct(*held, AllocateProduct); });
  stamp.encode = [held, common](const ProductAllocator& allocate) {
    return allocate ? EncodeProduct(*held, allocate) : std::shared_future(common).get();
  };
  return stamp;
}

ProductFile HostedObservation::Labelled(ProductFile file, std::string_view name, std::string_view collection,
                                        bool main) const {
  file.name = name, file.collection = collection;
  file.file_name = history_->record().name + (main ? "" : "_" + file.name) + ".fits";
  return file;
}

absl::StatusOr<ProductFile> HostedObservation::LiveProduct(const std::string& name,
                                                           const Abandoned& abandoned) {
  NIGHTJAR_RETURN_IF_ERROR(BegunEngine().status());
  const Kind& kind = *history_->kind();
  NIGHTJAR_ASSIGN_OR_RETURN(const ProductType type, kind.FindLiveProduct(name));
  // Any revision counts, since the notes go into the header.
  return live_products_.at(type.name).Get(revision(), 0, [&]() -> absl::StatusOr<ProductFile> {
    Product product;
    ProductFile file;
    // A product that is made only on request takes long, and may lack the frames that come meanwhile.
    const std::uint64_t prepared_from = revision();
    if (type.wanted) {
      NIGHTJAR_RETURN_IF_ERROR(AwaitLiveStack(abandoned));
      NIGHTJAR_RETURN_IF_ERROR(
          RunJob([&](Engine& engine) { return engine.PrepareDownload(type.name); }, abandoned));
    }
    const auto download = [&](Engine& engine) {
      NIGHTJAR_ASSIGN_OR_RETURN(product, engine.Download(type.name));
      file = Stamped("");
      file.stacked_frames = engine.summary().frames;
      return absl::OkStatus();
    };
    NIGHTJAR_RETURN_IF_ERROR(WhenReady(download, abandoned));
    if (type.wanted) file.revision = prepared_from;
    file.bytes = EncodeProduct(product, AllocateProduct);
    return Labelled(std::move(file), type.name, type.collection, type.name == kind.products.front().name);
  });
}

absl::StatusOr<ProductFile> HostedObservation::FinishedProduct(const std::string& name) {
  for (;;) {
    const FinishRecord finish = history_->finish().value_or(FinishRecord());
    const auto product =
        std::find_if(finish.products.begin(), finish.products.end(),
                     [&](const StoredProduct& stored) { return name.empty() || stored.name == name; });
    if (product == finish.products.end()) {
      const Kind* kind = history_->kind();
      NIGHTJAR_ASSIGN_OR_RETURN(const ProductType type, kind ? kind->FindProduct(name) : ProductType());
      return absl::FailedPreconditionError(
          fmt::format("observation {} has no finished {}{}", id(), name.empty() ? "stack" : name,
                      type.wanted ? ", which finishing makes only when asked: fetch the live kind" : ""));
    }
    absl::StatusOr<SharedBytes> bytes = context_.storage->LoadStack(product->file);
    if (!bytes.ok() && history_->finish()->revision != finish.revision)
      continue;  // it was finished again just now
    if (!bytes.ok()) return absl::DataLossError(MessageOf(bytes.status()) + "; finish the observation again");
    return Labelled({.bytes = *std::move(bytes),
                     .revision = finish.revision,
                     .stacked_frames = finish.SummaryOf(product->name).frames},
                    product->name, product->collection, product == finish.products.begin());
  }
}

absl::StatusOr<ProductFile> HostedObservation::LatestReducedFrame(bool science_only) {
  // The notes go into its header.
  SharedProduct& latest_product = science_only ? latest_science_ : latest_frame_;
  return latest_product.Get(
      View().frame_revision, history_->notes_revision(), [&]() -> absl::StatusOr<ProductFile> {
        Product product;
        ProductFile stamp;
        NIGHTJAR_RETURN_IF_ERROR(Run([&](Engine& engine) {
          NIGHTJAR_ASSIGN_OR_RETURN(product, engine.DownloadLatestFrame());
          stamp = Stamped("");
          const std::vector<FrameResult>& frames = engine.frames();
          const auto latest = std::find_if(frames.rbegin(), frames.rend(), [](const FrameResult& frame) {
            return frame.status == FrameStatus::kStacked || frame.status == FrameStatus::kRejected;
          });
          if (latest != frames.rend()) stamp.frame_id = latest->id;
          return absl::OkStatus();
        }));
        if (science_only) {
          product.variance = product.colours.variance = {};
          product.flags = product.colours.flags = {};
        }
        return FrameToEncode(stamp, stamp.frame_id, std::move(product));
      });
}

absl::StatusOr<ProductFile> HostedObservation::ReducedFrame(const std::string& frame_id,
                                                            const Abandoned& abandoned) {
  NIGHTJAR_ASSIGN_OR_RETURN(auto frame, history_->FindFrame(frame_id));
  if (frame_id.empty()) {
    absl::StatusOr<ProductFile> latest = LatestReducedFrame(/*science_only=*/false);
    if (latest.ok()) return Encoded(*std::move(latest));
    if (!absl::IsFailedPrecondition(latest.status())) return latest;
    const std::vector<std::shared_ptr<KeptFrame>> all = history_->KeptFrames();
    const auto usable = std::find_if(all.rbegin(), all.rend(), [&](const auto& one) {
      return WhyNotReduced(history_->OutcomeOf(one->record).frame.result).empty();
    });
    if (usable != all.rend()) frame = *usable;
  }

  const std::string& wanted = frame->record.id;
  std::optional<Product> found;
  const auto reduce = [&](Engine& engine) {
    live()->NoteFrameFetched();
    return engine.ReduceAgain(wanted, found);
  };
  const absl::Status ran = history_->all_loadable() ? RunJob(reduce, abandoned) : absl::OkStatus();
  if (found) return Encoded(FrameToEncode(Stamped(""), wanted, *std::move(found)));
  NIGHTJAR_RETURN_IF_ERROR(ran);
  std::string why = WhyNotReduced(history_->OutcomeOf(frame->record).frame.result);
  if (!history_->all_loadable()) why = "only the latest frame is at hand while the spool is off";
  if (why.empty())
    why = fmt::format("this observation of the kind {} gives no reduced frame of it", View().kind_name);
  return absl::FailedPreconditionError(fmt::format("{}: {}", frame->record.name(), why));
}

absl::StatusOr<ProductFile> HostedObservation::SubmittedFrame(const std::string& frame_id) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto frame, history_->FindFrame(frame_id));
  NIGHTJAR_ASSIGN_OR_RETURN(Payload payload, context_.storage->Submitted(*frame));
  const std::span bytes = payload.bytes.bytes;
  const bool gzip = bytes.size() > 1 && bytes[0] == std::byte{0x1f} && bytes[1] == std::byte{0x8b};
  ProductFile file = Stamped("");
  file.file_name = SafeStem(frame->record) + (frame->record.layout ? ".raw" : gzip ? ".fits.gz" : ".fits");
  file.frame_id = frame->record.id;
  file.bytes = std::move(payload.bytes);
  return file;
}

absl::StatusOr<ProductFile> HostedObservation::MakePreview(int side, const Abandoned& abandoned) {
  std::vector<Image<float>> planes;
  ProductFile file = Stamped(".png");
  if (history_->finished()) {
    const auto planes_of = [&](const std::string& name) -> absl::StatusOr<std::vector<Image<float>>> {
      NIGHTJAR_ASSIGN_OR_RETURN(const ProductFile product, FinishedProduct(name));
      NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile parsed, ParseFits(product.bytes));
      return SciencePlanes(parsed);
    };
    // The main product of spectra has only tables.
    absl::StatusOr<std::vector<Image<float>>> found = planes_of("");
    const FinishRecord finish = history_->finish().value_or(FinishRecord());
    for (std::size_t k = 1; k < finish.products.size() && absl::IsFailedPrecondition(found.status()); ++k)
      found = planes_of(finish.products[k].name);
    NIGHTJAR_ASSIGN_OR_RETURN(planes, std::move(found));
  } else {
    const auto sample = [&](Engine& engine) -> absl::Status {
      NIGHTJAR_ASSIGN_OR_RETURN(planes, SampleWholeStack(engine, side));
      file = Stamped(".png");
      return absl::OkStatus();
    };
    NIGHTJAR_RETURN_IF_ERROR(WhenReady(sample, abandoned));
  }
  NIGHTJAR_ASSIGN_OR_RETURN(std::string png, PicturePng(planes, side));
  file.bytes = SharedBytes::Own(std::move(png));
  return file;
}

absl::StatusOr<ProductFile> HostedObservation::Preview(int side, const Abandoned& abandoned) {
  if (side < 1) return BadInput("a preview needs at least one pixel");
  const ObservationView view = View();
  const std::uint64_t shown = history_->finished() ? view.finish_revision : view.stack_revision;
  return preview_.Get(shown, side, [&] { return MakePreview(side, abandoned); });
}

}  // namespace nightjar
