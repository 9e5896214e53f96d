#include "client/cli/batch/frame_saver.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/products/compression.h"

namespace nightjar::cli {
namespace {

absl::Status SaveFrame(const std::filesystem::path& path, SharedBytes frame, bool compress) {
  // CompressStaged meets a failure again, and reports it.
  if (compress) frame = CompressProduct(frame).value_or(frame);
  return WriteFile(path, frame.bytes, {.overwrite = true});
}

}  // namespace

FrameSaver::FrameSaver(PathFor path_for, bool compress)
    : path_for_(std::move(path_for)),
      compress_(compress),
      save_chunks_(client::SaveProducts(path_for_, true)) {}

int FrameSaver::Pieces() {
  // Five writers keep up with a GPU, and each piece costs as much to make as a frame does to write.
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 3, 6);
}

absl::Status FrameSaver::Take(const client::ProductPart& part) {
  while (!writing_.empty() &&
         writing_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    const absl::Status written = writing_.front().get();
    writing_.pop_front();
    NIGHTJAR_RETURN_IF_ERROR(written);
  }
  if (!part.owner) return save_chunks_(part);
  writing_.push_back(std::async(std::launch::async, SaveFrame, path_for_(part.info),
                                SharedBytes{part.owner, AsBytes(part.data)}, compress_));
  return absl::OkStatus();
}

absl::Status FrameSaver::Flush() {
  absl::Status status;
  for (std::future<absl::Status>& written : std::exchange(writing_, {})) status.Update(written.get());
  return status;
}

}  // namespace nightjar::cli
