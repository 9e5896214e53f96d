#include "server/storage/decode.h"

#include "absl/strings/str_split.h"
#include "pipeline/base/status.h"

namespace nightjar {
namespace {

absl::StatusOr<ReadOptions> OptionsFor(const FrameRecord& record) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::shared_ptr<const Profile> profile, record.settings->profile);
  ReadOptions options{.profile = std::move(profile), .type = record.named_type};
  if (record.type != FrameType::kUnknown) options.stored_type = record.type;
  return options;
}

absl::Status NoImage(const FrameRecord& record) {
  return BadInput("{}: it holds no image", record.name());
}

}  // namespace

absl::StatusOr<std::vector<RawFrame>> DecodeAll(const FrameRecord& record, const Payload& payload,
                                                std::function<const Profile*(const Header&)> choose_profile) {
  NIGHTJAR_ASSIGN_OR_RETURN(ReadOptions options, OptionsFor(record));
  options.choose_profile = std::move(choose_profile);
  std::vector<RawFrame> frames;
  if (const std::optional<PixelLayout>& layout = record.layout) {
    const RawImage image = {.type = layout->type,
                            .big_endian = layout->big_endian,
                            .width = layout->width,
                            .height = layout->height,
                            .planes = layout->planes,
                            .pixels = payload.bytes};
    const std::vector<std::string> cards = absl::StrSplit(payload.cards, '\n', absl::SkipEmpty());
    NIGHTJAR_ASSIGN_OR_RETURN(frames.emplace_back(), ReadFrame(image, cards, record.name(), options));
  } else {
    NIGHTJAR_ASSIGN_OR_RETURN(frames, ReadFrames(payload.bytes, record.name(), options));
  }
  if (frames.empty()) return NoImage(record);
  return frames;
}

absl::StatusOr<Payload> CutOut(const FrameRecord& record, const Payload& payload, std::string_view detector) {
  NIGHTJAR_ASSIGN_OR_RETURN(const ReadOptions options, OptionsFor(record));
  NIGHTJAR_ASSIGN_OR_RETURN(SharedBytes bytes, CutDetector(payload.bytes, record.name(), detector, options));
  return Payload{std::move(bytes)};
}

absl::StatusOr<std::shared_ptr<const RawFrame>> DecodeStored(const FrameRecord& record,
                                                             const Payload& payload) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<RawFrame> frames, DecodeAll(record, payload));
  frames.front().info.detector = record.detector;
  return std::make_shared<const RawFrame>(std::move(frames.front()));
}

absl::StatusOr<FrameInfo> DescribeStored(const FrameRecord& record, const Payload& payload) {
  if (record.layout) {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto frame, DecodeStored(record, payload));
    return frame->info;
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const ReadOptions options, OptionsFor(record));
  NIGHTJAR_ASSIGN_OR_RETURN(FileSummary file, DescribeFile(payload.bytes, record.name(), options));
  if (file.frames.empty()) return NoImage(record);
  file.frames.front().detector = record.detector;
  return std::move(file.frames.front());
}

}  // namespace nightjar
