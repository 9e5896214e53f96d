#include "client/cli/output/json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/timestamp.pb.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace nightjar::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// `index` counts in a repeated field, and is negative for any other.
Json ValueOf(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
#define NIGHTJAR_GET(Type) \
  (index < 0 ? fields.Get##Type(message, field) : fields.GetRepeated##Type(message, field, index))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return NIGHTJAR_GET(Int32);
    case FieldDescriptor::CPPTYPE_INT64:
      return NIGHTJAR_GET(Int64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return NIGHTJAR_GET(UInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return NIGHTJAR_GET(UInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return NIGHTJAR_GET(Double);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return NIGHTJAR_GET(Float);
    case FieldDescriptor::CPPTYPE_BOOL:
      return NIGHTJAR_GET(Bool);
    case FieldDescriptor::CPPTYPE_STRING:
      return NIGHTJAR_GET(String);
    case FieldDescriptor::CPPTYPE_ENUM:
      return NIGHTJAR_GET(EnumValue) == 0 ? Json() : Json(ShortName(NIGHTJAR_GET(Enum)));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ToJson(NIGHTJAR_GET(Message));
  }
#undef NIGHTJAR_GET
  return nullptr;
}

Json FieldOf(const Message& message, const FieldDescriptor* field) {
  if (!field->is_repeated()) {
    const bool absent = field->has_presence() && !message.GetReflection()->HasField(message, field);
    return absent ? Json() : ValueOf(message, field, -1);
  }
  // This type sorts its keys, which a message holds in an order that changes from run to run.
  nlohmann::json map = nlohmann::json::object();
  Json values = Json::array();
  for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
    Json value = ValueOf(message, field, i);
    if (field->is_map()) {
      map[value["key"].get<std::string>()] = value["value"];
    } else {
      values.push_back(std::move(value));
    }
  }
  return field->is_map() ? Json(map) : values;
}

// The library writes only UTF-8. So each other byte passes through it as this noncharacter and then its
// Latin-1 letter.
constexpr std::string_view kByteMark = "\ufdd0";

std::string MarkBytes(std::string_view text) {
  std::string marked;
  while (!text.empty()) {
    const std::string_view unmarked = text.substr(0, text.find(kByteMark));
    const std::size_t valid =
        google::protobuf::internal::UTF8SpnStructurallyValid({unmarked.data(), unmarked.size()});
    marked += text.substr(0, valid);
    if (valid == text.size()) break;
    const auto byte = static_cast<unsigned char>(text[valid]);
    marked += kByteMark;
    marked += {static_cast<char>(0xc0 | byte >> 6), static_cast<char>(0x80 | (byte & 0x3f))};
    text.remove_prefix(valid + 1);
  }
  return marked;
}

void MarkBytesIn(Json& json) {
  if (json.is_string()) json = MarkBytes(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& member : json) MarkBytesIn(member);
}

}  // namespace

Json ToJson(const Message& message) {
  if (const auto* time = dynamic_cast<const google::protobuf::Timestamp*>(&message)) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ",
                            absl::FromUnixSeconds(time->seconds()) + absl::Nanoseconds(time->nanos()),
                            absl::UTCTimeZone());
  }
  Json object = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    object[field->name()] = FieldOf(message, field);
  }
  return object;
}

std::string JsonText(const Json& json, int indent) {
  const auto dump = [&](const Json& value) {
    return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  };
  std::string text = dump(json);
  if (text.find(R"(\ufffd)") == std::string::npos) return text;
  Json marked = json;
  MarkBytesIn(marked);
  // An escaped backslash is passed over. Capitals tell these escapes from the halves of the library's pairs.
  return absl::StrReplaceAll(dump(marked), {{R"(\\)", R"(\\)"}, {R"(\ufdd0\u00)", R"(\uDC)"}});
}

Json ParseJson(const std::string& text) {
  return Json::parse(absl::StrReplaceAll(text, {{R"(\\)", R"(\\)"}, {R"(\uDC)", R"(\u00)"}}), nullptr,
                     /*allow_exceptions=*/false);
}

std::string JsonEvent(const std::string& event, const std::vector<const Message*>& messages,
                      const std::vector<std::pair<std::string, std::string>>& extra) {
  Json object = {{"event", event}};
  for (const Message* message : messages) object.update(ToJson(*message));
  for (const auto& [key, value] : extra) object[key] = value;
  return JsonText(object);
}

std::string ShortName(const google::protobuf::EnumValueDescriptor* value) {
  if (!value) return "unknown";
  // Every enum begins with PREFIX_UNSPECIFIED.
  const std::string& first = value->type()->value(0)->name();
  return absl::AsciiStrToLower(value->name().substr(std::min(first.rfind('_') + 1, value->name().size())));
}

}  // namespace nightjar::cli
