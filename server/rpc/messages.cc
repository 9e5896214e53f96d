#include "server/rpc/messages.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/limits.h"
#include "pipeline/fits/text.h"
#include "pipeline/photometry/field_calibration.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostIdBytes = 1024, kMostPathBytes = 4096;
constexpr std::size_t kMostFramesInPage = 500, kMostFrameBytesInPage = 2 << 20;
constexpr std::size_t kMostExposuresInAnswer = 65536;  // half of a message
constexpr std::size_t kMostWarnings = 100, kMostTextBytes = 2000;

constexpr std::array kFrameTypes = {std::pair{FrameType::kScience, v1::FRAME_TYPE_SCIENCE},
                                    std::pair{FrameType::kBias, v1::FRAME_TYPE_BIAS},
                                    std::pair{FrameType::kDark, v1::FRAME_TYPE_DARK},
                                    std::pair{FrameType::kFlat, v1::FRAME_TYPE_FLAT},
                                    std::pair{FrameType::kSky, v1::FRAME_TYPE_SKY},
                                    std::pair{FrameType::kBadPixels, v1::FRAME_TYPE_BAD_PIXELS},
                                    std::pair{FrameType::kLinearity, v1::FRAME_TYPE_LINEARITY},
                                    std::pair{FrameType::kArc, v1::FRAME_TYPE_ARC},
                                    std::pair{FrameType::kStandard, v1::FRAME_TYPE_STANDARD},
                                    std::pair{FrameType::kTemplate, v1::FRAME_TYPE_TEMPLATE}};
constexpr std::array kPixelTypes = {std::pair{PixelType::kUint8, v1::PIXEL_TYPE_UINT8},
                                    std::pair{PixelType::kInt16, v1::PIXEL_TYPE_INT16},
                                    std::pair{PixelType::kUint16, v1::PIXEL_TYPE_UINT16},
                                    std::pair{PixelType::kInt32, v1::PIXEL_TYPE_INT32},
                                    std::pair{PixelType::kUint32, v1::PIXEL_TYPE_UINT32},
                                    std::pair{PixelType::kInt64, v1::PIXEL_TYPE_INT64},
                                    std::pair{PixelType::kFloat32, v1::PIXEL_TYPE_FLOAT32},
                                    std::pair{PixelType::kFloat64, v1::PIXEL_TYPE_FLOAT64}};

template <class Ours, class Theirs, std::size_t N>
std::optional<Ours> FromApi(const std::array<std::pair<Ours, Theirs>, N>& table, Theirs value) {
  for (const auto& [ours, theirs] : table) {
    if (theirs == value) return ours;
  }
  return std::nullopt;
}

v1::FrameType ToApi(FrameType type) {
  for (const auto& [ours, theirs] : kFrameTypes) {
    if (ours == type) return theirs;
  }
  return v1::FRAME_TYPE_UNSPECIFIED;
}

v1::FrameStatus ToApi(FrameStatus status) {
  switch (status) {
    case FrameStatus::kStacked:
      return v1::FRAME_STATUS_STACKED;
    case FrameStatus::kCalibration:
      return v1::FRAME_STATUS_CALIBRATION;
    case FrameStatus::kRejected:
      return v1::FRAME_STATUS_REJECTED;
    case FrameStatus::kFailed:
      return v1::FRAME_STATUS_FAILED;
    default:
      return v1::FRAME_STATUS_PENDING;
  }
}

// Invalid UTF-8 would lose the whole message.
std::string Text(std::string_view text) {
  return ToUtf8(text.substr(0, kMostPathBytes + kMostTextBytes));
}

void Fill(const std::vector<std::string>& lines, google::protobuf::RepeatedPtrField<std::string>* message) {
  for (std::size_t i = 0; i < std::min(lines.size(), kMostWarnings); ++i) message->Add(Text(lines[i]));
}

void Fill(absl::Time time, google::protobuf::Timestamp* message) {
  const timespec parts = absl::ToTimespec(time);
  message->set_seconds(parts.tv_sec);
  message->set_nanos(static_cast<int>(parts.tv_nsec));
}

template <class Message>
void Measured(double value, Message* message, void (Message::*set)(double)) {
  if (std::isfinite(value)) (message->*set)(value);
}

void Fill(const Quality& quality, v1::Quality* message) {
  message->set_star_count(quality.star_count);
  Measured(quality.sky_level, message, &v1::Quality::set_sky_level);
  Measured(quality.sky_noise, message, &v1::Quality::set_sky_noise);
  Measured(quality.fwhm, message, &v1::Quality::set_fwhm);
  Measured(quality.ellipticity, message, &v1::Quality::set_ellipticity);
  Measured(quality.transparency, message, &v1::Quality::set_transparency);
}

void Fill(const Registration& registration, Rect stack, v1::Registration* message) {
  message->set_method(std::string(NameOf(registration.method)));
  message->set_shift_x(registration.shift.x);
  message->set_shift_y(registration.shift.y);
  message->set_rotation(registration.rotation);
  message->set_matched_stars(registration.matched_stars);
  message->set_stack_x(registration.centre.x - stack.x);
  message->set_stack_y(registration.centre.y - stack.y);
  Measured(registration.shift_error, message, &v1::Registration::set_shift_error);
  Measured(registration.rotation_error, message, &v1::Registration::set_rotation_error);
  Measured(registration.residual, message, &v1::Registration::set_residual);
}

void Fill(const std::vector<ExposureResult>& exposures, v1::ExposureResults* message) {
  using enum ExposureResult::Status;
  for (const ExposureResult& exposure : exposures) {
    message->add_status(exposure.status == kStacked    ? v1::EXPOSURE_STATUS_STACKED
                        : exposure.status == kNotSharp ? v1::EXPOSURE_STATUS_NOT_SHARP
                                                       : v1::EXPOSURE_STATUS_LOST);
    message->add_time(exposure.time);
    message->add_shift_x(exposure.shift_x);
    message->add_shift_y(exposure.shift_y);
    message->add_sky(exposure.sky);
    message->add_noise(exposure.noise);
    message->add_flux(exposure.flux);
    message->add_sharpness(exposure.sharpness);
  }
}

void Fill(const Latency& latency, const StepSeconds& steps, v1::Timings* message) {
  message->set_receive_seconds(latency.receive);
  message->set_decode_seconds(latency.decode);
  message->set_queue_seconds(latency.queue);
  message->set_reduce_seconds(latency.reduce);
  message->set_total_seconds(latency.total);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (static_cast<Step>(i) == Step::kUpload) {
      message->set_upload_seconds(steps[i]);
    } else if (static_cast<Step>(i) == Step::kDownload) {
      message->set_download_seconds(steps[i]);
    } else if (steps[i] > 0) {
      v1::StepTime* step = message->add_steps();
      step->set_name(kStepNames[i]);
      step->set_seconds(steps[i]);
    }
  }
}

void Fill(const SolvedField& field, v1::SolvedField* message) {
  message->set_ra(field.centre.ra);
  message->set_dec(field.centre.dec);
  message->set_scale(field.scale);
  message->set_angle(field.angle);
  message->set_mirrored(field.mirrored);
  message->set_stars(field.stars);
  message->set_residual(field.residual);
}

void Fill(const ZeroPoint& zero_point, v1::ZeroPoint* message) {
  message->set_magnitude(zero_point.magnitude);
  Measured(zero_point.error, message, &v1::ZeroPoint::set_error);
  Measured(zero_point.colour_term, message, &v1::ZeroPoint::set_colour_term);
  Measured(zero_point.colour_term_error, message, &v1::ZeroPoint::set_colour_term_error);
  Measured(zero_point.colour, message, &v1::ZeroPoint::set_colour);
  message->set_stars(zero_point.stars);
}

void Fill(const StackSummary& stack, v1::StackSummary* message) {
  message->set_width(stack.bounds.width);
  message->set_height(stack.bounds.height);
  message->set_origin_x(stack.bounds.x);
  message->set_origin_y(stack.bounds.y);
  message->set_frames(stack.frames);
  message->set_exposure(stack.exposure);
  Measured(stack.noise, message, &v1::StackSummary::set_noise);
  Measured(stack.fwhm, message, &v1::StackSummary::set_fwhm);
  Measured(stack.depth, message, &v1::StackSummary::set_depth);
  Measured(stack.depth_magnitude, message, &v1::StackSummary::set_depth_magnitude);
  Fill(stack.warnings, message->mutable_warnings());
  message->set_verdict(stack.verdict == Verdict::kGood       ? v1::VERDICT_GOOD
                       : stack.verdict == Verdict::kDoubtful ? v1::VERDICT_DOUBTFUL
                                                             : v1::VERDICT_UNSPECIFIED);
  Fill(stack.doubts, message->mutable_doubts());
  if (stack.solved) Fill(*stack.solved, message->mutable_solved());
  if (std::isfinite(stack.zero_point.magnitude)) Fill(stack.zero_point, message->mutable_zero_point());
  if (stack.to_observation == Affine()) return;
  const Affine map = stack.to_observation.After(Affine::Shift(stack.bounds.x, stack.bounds.y));
  for (const double term : {map.xx, map.xy, map.dx, map.yx, map.yy, map.dy}) message->add_to_stack(term);
}

absl::Status ReadPixels(const v1::RawPixels& raw, Submission* submission) {
  const FitsLimits limits;
  const std::optional<PixelType> type = FromApi(kPixelTypes, raw.type());
  if (!type) return BadInput("its pixel type is not given");
  const std::uint64_t plane = std::uint64_t{raw.width()} * raw.height(), planes = std::max(raw.planes(), 1u);
  if (plane == 0) return BadInput("its width or height is 0");
  if (std::max(raw.width(), raw.height()) > limits.max_side || plane > limits.max_pixels ||
      planes > limits.max_side) {
    return absl::ResourceExhaustedError(
        fmt::format("{} x {} x {} pixels is past the limit of {} a side and {} a plane", raw.width(),
                    raw.height(), planes, limits.max_side, limits.max_pixels));
  }
  if (const std::uint64_t needed = plane * planes * BytesPerPixel(*type); needed != submission->record.size) {
    return BadInput("it has {} bytes, but {} x {} x {} pixels of its type need {}", submission->record.size,
                    raw.width(), raw.height(), planes, needed);
  }
  submission->record.layout = {*type, raw.big_endian(), static_cast<int>(raw.width()),
                               static_cast<int>(raw.height()), static_cast<int>(planes)};
  std::string& cards = submission->payload.cards;
  for (const std::string& card : raw.cards()) {
    std::replace_copy(card.begin(), card.end(), std::back_inserter(cards), '\n', ' ');
    cards += '\n';
  }
  if (cards.size() <= limits.max_header_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("its cards are past the limit of {} bytes", limits.max_header_bytes));
}

absl::Status CheckHeader(const v1::FrameHeader& header, Submission* submission) {
  if (header.id().empty() || header.id().size() > kMostIdBytes) {
    return BadInput("its id must have 1 to {} bytes", kMostIdBytes);
  }
  if (header.path().size() > kMostPathBytes)
    return BadInput("its path may have at most {} bytes", kMostPathBytes);
  NIGHTJAR_RETURN_IF_ERROR(CheckName("its detector", header.detector()));
  NIGHTJAR_RETURN_IF_ERROR(CheckName("its observation", header.observation_id()));
  if (!v1::FrameType_IsValid(header.type())) return BadInput("its type is not one that this daemon knows");
  if (header.size() == 0) return BadInput("it is empty");
  if (header.size() > FitsLimits().max_bytes) {
    return absl::ResourceExhaustedError(
        fmt::format("its {} bytes are past the limit of {}", header.size(), FitsLimits().max_bytes));
  }
  return header.has_raw() ? ReadPixels(header.raw(), submission) : absl::OkStatus();
}

}  // namespace

void Fill(const FrameView& frame, Rect stack, v1::FrameResult* message) {
  const FrameResult& result = frame.result;
  message->set_id(result.id);
  message->set_path(frame.path);
  message->set_detector(frame.detector);
  message->set_type(ToApi(frame.type));
  message->set_status(ToApi(result.status));
  message->set_reason(Text(result.reason));
  Fill(result.warnings, message->mutable_warnings());
  message->set_observation_id(frame.observation_id);
  message->set_provisional(result.provisional);
  message->set_excluded(result.excluded);
  if (frame.start) Fill(*frame.start, message->mutable_start());
  if (frame.exposure) message->set_exposure(*frame.exposure);
  if (frame.type == FrameType::kScience &&
      (result.status == FrameStatus::kStacked || result.status == FrameStatus::kRejected)) {
    Fill(result.quality, message->mutable_quality());
  }
  if (result.registration.method != RegisteredBy::kNothing) {
    Fill(result.registration, result.product.empty() ? stack : Rect(), message->mutable_registration());
  }
  message->set_product(result.product);
  message->set_weight(result.weight);
  Measured(result.stack_depth, message, &v1::FrameResult::set_stack_depth);
  Measured(photometry::MagnitudeOf(result.stack_depth, frame.zero_point), message,
           &v1::FrameResult::set_stack_depth_magnitude);
  for (const Figure& figure : frame.figures()) {
    if (const double value = figure.Of(result); std::isfinite(value))
      (*message->mutable_figures())[std::string(figure.name)] = value;
  }
  if (frame.latency.total > 0) Fill(frame.latency, result.seconds, message->mutable_timings());
}

void Fill(const ObservationView& observation, v1::Observation* message) {
  const bool finished = observation.state == ObservationState::kFinished;
  message->set_id(observation.id);
  message->set_name(observation.name);
  message->set_workspace(observation.workspace);
  message->set_detector(observation.detector);
  message->set_target(Text(observation.target));
  message->set_filter(Text(observation.filter));
  message->set_recipe(Text(observation.recipe));
  message->set_device(observation.device);
  message->set_state(finished                                       ? v1::OBSERVATION_STATE_FINISHED
                     : observation.state == ObservationState::kOpen ? v1::OBSERVATION_STATE_OPEN
                                                                    : v1::OBSERVATION_STATE_FINISHING);
  message->set_revision(observation.revision);
  message->set_stack_revision(
      std::max(observation.finish_revision, finished ? 0 : observation.stack_revision));
  message->set_frames(observation.frames);
  Fill(observation.stack, message->mutable_stack());
  Fill(observation.opened, message->mutable_opened());
  Fill(observation.updated, message->mutable_updated());
  message->set_refining(observation.refining && !finished);
  message->set_rebuilding(observation.rebuilding && !finished);
  message->set_kind(observation.kind_name);
  message->set_night(observation.night);
  message->set_template_name(Text(observation.template_name));
  message->set_candidates(observation.candidates);
  for (const std::string& name : observation.products) message->add_products(name);
  for (const auto& [name, summary] : observation.further)
    Fill(summary, &(*message->mutable_further_stacks())[name]);
}

void Fill(const Figure& figure, v1::Figure* message) {
  message->set_name(std::string(figure.name));
  message->set_unit(std::string(figure.unit));
  message->set_description(std::string(figure.sentence));
}

void Fill(const Answer& answer, v1::FrameAnswer* message) {
  const Outcome& first = answer.outcomes.front();
  std::size_t exposures = 0;
  for (const Outcome& outcome : answer.outcomes) {
    v1::FrameResult* result = &outcome == &first ? message->mutable_result() : message->add_other_detectors();
    Fill(outcome.frame, outcome.stack_bounds, result);
    if (!outcome.frame.result.exposures) continue;
    exposures += outcome.frame.result.exposures->size();
    if (exposures <= kMostExposuresInAnswer) {
      Fill(*outcome.frame.result.exposures, result->mutable_exposures());
    } else {
      result->add_warnings(
          "the answer has no room for its exposures' results, which are in the stack's table");
    }
  }
  message->set_error_code(static_cast<int>(answer.error.code()));
  message->set_durability(answer.durability == Durability::kPending   ? v1::DURABILITY_PENDING
                          : answer.durability == Durability::kDurable ? v1::DURABILITY_DURABLE
                                                                      : v1::DURABILITY_NOT_KEPT);
  message->set_duplicate(answer.duplicate);
  message->set_revision(first.revision);
  message->set_stacked_frames(first.stacked_frames);
}

void Fill(const DaemonStatus& status, v1::GetStatusResponse* message) {
  message->set_version(NIGHTJAR_VERSION);
  message->set_healthy(status.healthy);
  Fill(status.problems, message->mutable_problems());
  message->set_uptime_seconds(status.uptime);
  for (const WorkerStatus& worker : status.workers) {
    v1::DeviceStatus* device = message->add_devices();
    device->set_name(worker.device);
    device->set_description(Text(worker.description));
    device->set_memory_in_use(worker.memory.in_use);
    device->set_memory_reserved(worker.memory.reserved);
    device->set_memory_total(worker.memory.total);
    device->set_queued_frames(worker.queued_frames);
    for (const std::string& detector : worker.detectors) device->add_detectors(detector);
  }
  message->set_durable(status.durable);
  message->set_spool_bytes(status.spool_bytes);
  message->set_disk_free_bytes(status.disk_free_bytes);
  message->set_open_observations(status.open_observations);
  message->set_watchers(status.watchers);
  message->set_max_frame_bytes(FitsLimits().max_bytes);
}

std::size_t FillPage(std::span<const FrameView> frames, Rect stack,
                     google::protobuf::RepeatedPtrField<v1::FrameResult>* message) {
  std::size_t count = 0;
  for (std::size_t bytes = 0;
       count < std::min(frames.size(), kMostFramesInPage) && bytes < kMostFrameBytesInPage;) {
    v1::FrameResult* added = message->Add();
    Fill(frames[count++], stack, added);
    bytes += added->ByteSizeLong();
  }
  return count;
}

absl::Status ReadHeader(const v1::FrameHeader& header, Submission* submission) {
  FrameRecord& record = submission->record;
  const auto shortened = [](const std::string& text, std::size_t most) {
    return text.size() <= most ? text : ToUtf8(text.substr(0, kMostNameBytes));
  };
  record.id = shortened(header.id(), kMostIdBytes);
  record.path = shortened(header.path(), kMostPathBytes);
  record.detector = shortened(header.detector(), kMostNameBytes);
  record.observation_id = header.observation_id();
  record.named_type = FromApi(kFrameTypes, header.type());
  record.preferred = header.preferred();
  record.size = header.size();
  submission->deferred = header.deferred();
  return About(record.name().empty() ? "a frame" : record.name(), CheckHeader(header, submission));
}

absl::Status CheckName(std::string_view what, const std::string& name) {
  if (name.size() <= kMostNameBytes) return absl::OkStatus();
  return BadInput("{} may have a name of at most {} bytes", what, kMostNameBytes);
}

}  // namespace nightjar
