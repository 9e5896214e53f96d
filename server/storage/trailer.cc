#include "server/storage/trailer.h"

#include <xxhash.h>

#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "server/storage/stored_names.h"

namespace nightjar {
namespace {

constexpr std::string_view kFooterStart = "nightjar-trailer ";
constexpr std::size_t kFooterBytes = kFooterStart.size() + 8 + 1 + 16 + 1;

std::string FooterOf(std::string_view lines) {
  return fmt::format("{}{:08x} {:016x}\n", kFooterStart, lines.size(),
                     XXH3_64bits(lines.data(), lines.size()));
}

// The one list of fields, for writing and for reading. A layout without a width is none.
template <class Visitor>
void VisitFields(FrameRecord& f, Settings& settings, PixelLayout& layout, ObservationRecord& o,
                 Visitor& visit) {
  visit("number", f.number);
  visit("workspace", f.workspace);
  visit("detector", f.detector);
  visit("id", f.id);
  visit("path", f.path);
  visit("type", f.type);
  visit("named_type", f.named_type);
  visit("preferred", f.preferred);
  visit("size", f.size);
  visit("checksum", f.checksum);
  visit("received", f.received);
  visit("start", f.start);
  visit("exposure", f.exposure);
  visit("pixel_type", layout.type);
  visit("big_endian", layout.big_endian);
  visit("width", layout.width);
  visit("height", layout.height);
  visit("planes", layout.planes);
  visit("recipe", settings.recipe);
  visit("instrument", settings.instrument);
  visit("observation", f.observation_id);
  visit("observation.name", o.name);
  visit("observation.target", o.target);
  visit("observation.filter", o.filter);
  visit("observation.recipe", o.recipe);
  visit("observation.kind", o.kind);
  visit("observation.named", o.named);
  visit("observation.opened", o.opened);
}

class FieldWriter {
 public:
  template <class Value>
  void operator()(std::string_view key, const Value& value) {
    lines += fmt::format("{}={}\n", key, Text(value));
  }
  template <class Value>
  void operator()(std::string_view key, const std::optional<Value>& value) {
    if (value) (*this)(key, *value);
  }

  std::string lines = "\n";  // parts the first line from the cards, for a reader's eye

 private:
  static std::string Text(const std::string& text) { return absl::CEscape(text); }
  static std::string_view Text(FrameType type) { return StoredName(kFrameTypes, type); }
  static std::string_view Text(PixelType type) { return StoredName(kPixelTypes, type); }
  static std::int64_t Text(absl::Time time) { return absl::ToUnixNanos(time); }
  static auto Text(auto number) { return number; }
};

class FieldReader {
 public:
  explicit FieldReader(std::string_view lines) {
    for (const absl::string_view line : absl::StrSplit(absl::string_view(lines.data(), lines.size()), '\n')) {
      values_.insert(std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits('=', 1))));
    }
  }

  template <class Value>
  void operator()(const char* key, Value& value) {
    const auto found = values_.find(key);
    sound &= found != values_.end() && Read(found->second, value);
  }
  template <class Value>
  void operator()(const char* key, std::optional<Value>& value) {
    if (values_.contains(key)) (*this)(key, value.emplace());
  }

  bool sound = true;

 private:
  static bool Read(const std::string& text, std::string& value) { return absl::CUnescape(text, &value); }
  static bool Read(const std::string& text, bool& value) {
    return (value = text == "true") || text == "false";
  }
  static bool Read(const std::string& text, FrameType& type) {
    type = ByName(kFrameTypes, text).value_or(FrameType::kUnknown);
    return type != FrameType::kUnknown || text.empty();
  }
  static bool Read(const std::string& text, PixelType& type) {
    const std::optional<PixelType> named = ByName(kPixelTypes, text);
    if (named) type = *named;
    return named.has_value();
  }
  static bool Read(const std::string& text, absl::Time& time) {
    std::int64_t nanoseconds = 0;
    if (!Read(text, nanoseconds)) return false;
    time = absl::FromUnixNanos(nanoseconds);
    return true;
  }
  template <class Number>
  static bool Read(const std::string& text, Number& number) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size();
  }

  std::map<std::string, std::string> values_;
};

}  // namespace

std::string SealTrailer(std::string lines) {
  return lines += FooterOf(lines);
}

std::string EncodeTrailer(const Trailer& trailer) {
  auto [frame, observation] = trailer;
  Settings settings = *frame.settings;
  PixelLayout layout = frame.layout.value_or(PixelLayout());
  FieldWriter writer;
  VisitFields(frame, settings, layout, observation, writer);
  return SealTrailer(std::move(writer.lines));
}

std::size_t TrailerSize(std::string_view file) {
  if (file.size() < kFooterBytes) return 0;
  const std::string_view footer = file.substr(file.size() - kFooterBytes);
  file.remove_suffix(kFooterBytes);
  if (!footer.starts_with(kFooterStart)) return 0;
  std::size_t length = 0;
  std::from_chars(footer.data() + kFooterStart.size(), footer.data() + footer.size(), length, 16);
  return length <= file.size() && footer == FooterOf(file.substr(file.size() - length))
             ? length + kFooterBytes
             : 0;
}

std::optional<Trailer> ParseTrailer(std::string_view file) {
  const std::size_t size = TrailerSize(file);
  if (size == 0) return std::nullopt;
  Trailer trailer;
  auto& [frame, observation] = trailer;
  Settings settings;
  PixelLayout layout;
  FieldReader reader(file.substr(file.size() - size, size - kFooterBytes));
  VisitFields(frame, settings, layout, observation, reader);
  if (!reader.sound || frame.number <= 0 || frame.id.empty() || frame.type == FrameType::kUnknown ||
      (frame.type == FrameType::kScience) == frame.observation_id.empty()) {
    return std::nullopt;
  }
  frame.settings = std::make_shared<const Settings>(std::move(settings));
  if (layout.width != 0) frame.layout = layout;
  observation.id = frame.observation_id;
  observation.workspace = frame.workspace;
  observation.detector = frame.detector;
  observation.updated = frame.received;
  return trailer;
}

}  // namespace nightjar
