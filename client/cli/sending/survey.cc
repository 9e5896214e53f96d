#include "client/cli/sending/survey.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <tuple>

#include "client/cli/output/console.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/gzip.h"
#include "pipeline/fits/text.h"
#include "pipeline/formats/image_file.h"

namespace nightjar::cli {
namespace {

// Fills in `frames` if it can. False for one of Nightjar's own products.
bool Describe(InputFile& file, ReadOptions options) {
  options.type = file.type, options.any_length = true;
  const absl::StatusOr<SharedBytes> bytes = MapFile(file.path);
  absl::StatusOr<FileSummary> summary =
      bytes.ok() ? DescribeFile(*bytes, file.path, options) : bytes.status();
  file.problem = summary.status();
  file.fails_unsent = bytes.ok() && FailsUnsent(file.problem, bytes->bytes.size());
  if (!summary.ok()) return true;
  file.frames = std::move(summary->frames), file.runs = std::move(summary->runs);
  return file.type || !summary->is_product;
}

// Each kind is judged with the help of those before it, as an empty flat is against the darks.
int Rank(FrameType type) {
  constexpr FrameType kOrder[] = {FrameType::kUnknown,   FrameType::kTemplate, FrameType::kBadPixels,
                                  FrameType::kLinearity, FrameType::kBias,     FrameType::kDark,
                                  FrameType::kFlat,      FrameType::kArc,      FrameType::kStandard,
                                  FrameType::kSky,       FrameType::kScience};
  return static_cast<int>(std::find(std::begin(kOrder), std::end(kOrder), type) - std::begin(kOrder));
}

auto SendingKey(const InputFile& file) {
  const FrameInfo* frame = file.frames.empty() ? nullptr : &file.frames.front();
  return std::tuple<int, absl::Time, const std::string&>(
      frame ? Rank(frame->type) : 0, frame && frame->start ? *frame->start : absl::InfiniteFuture(),
      file.path);
}

}  // namespace

bool FailsUnsent(const absl::Status& problem, std::size_t bytes) {
  if (IsPastLimit(problem)) return bytes > std::size_t{16} << 20;
  return !problem.ok() && bytes > (IsTruncated(problem) ? std::size_t{128} << 20 : FitsLimits().max_bytes);
}

bool IsOtherFile(const InputFile& file) {
  if (!file.frames.empty() || file.type || IsImageFileName(file.path)) return false;
  const absl::StatusOr<SharedBytes> contents = MapFile(file.path);
  if (!contents.ok() || BeginsAsImageFile(contents->bytes)) return false;
  // With these suffixes, a name that is not a FITS name is that of a packed log or an archive.
  const std::string name = LowerCase(file.path);
  return !IsGzip(contents->bytes) || name.ends_with(".gz") || name.ends_with(".tgz");
}

void SortForSending(std::vector<InputFile>& files) {
  std::sort(files.begin(), files.end(),
            [](const auto& a, const auto& b) { return SendingKey(a) < SendingKey(b); });
}

std::vector<InputFile> Survey(std::vector<InputFile> files, const ReadOptions& options,
                              UnreadImages& unread) {
  // Threads hide the unpacking of gzip, and the round trips of a network mount.
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < files.size(); i = next++) {
      if (!Describe(files[i], options)) files[i].path.clear();
    }
  };
  {
    std::vector<std::jthread> helpers(std::min<std::size_t>(files.size() / 4, 7));
    for (std::jthread& helper : helpers) helper = std::jthread(work);
    work();
  }
  std::erase_if(files, [&](const InputFile& file) {
    if (file.path.empty()) return true;
    if (!IsOtherFile(file)) return false;
    if (UnreadImageSuffix(file.path)) {
      unread.insert(file.path);
    } else {
      PrintNote(file.path +
                " is passed over: neither its name nor its first bytes are those of FITS, XISF or SER");
    }
    return true;
  });
  SortForSending(files);
  return files;
}

}  // namespace nightjar::cli
