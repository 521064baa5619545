#include "core/job/parse_files.hpp"

#include <algorithm>
#include <initializer_list>

#include "core/record/names.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Result<MountAccess> parse_access(std::string_view text) {
  if (const auto access = from_name<MountAccess>(text)) return *access;
  return bad_input(quote(text) + " is not a kind of access; use read, write, overlay or scratch");
}

Status check_members(JsonValue object, std::initializer_list<std::string_view> known) {
  std::vector<std::string_view> seen;
  for (const auto& [name, value] : object.members()) {
    if (std::ranges::find(known, name) == known.end())
      return bad_input("unknown key " + quote(name) + "; " + guess_among(name, known));
    if (std::ranges::find(seen, name) != seen.end())
      return bad_input("the key " + quote(name) + " is given twice; keep one");
    seen.push_back(name);
  }
  return Ok{};
}

Result<std::optional<std::string_view>> text_member(JsonValue object, std::string_view name) {
  const JsonValue value = object[name];
  if (value.is_null() || value.string()) return value.string();
  return bad_input(quote(name) + " must be a string");
}

}  // namespace

Result<Mount> parse_mount(std::string_view text) {
  const auto colons = std::ranges::count(text, ':');
  if (colons == 0) return bad_input(quote(text) + " is not FROM:TO[:ACCESS], as in src:/src:read");
  if (colons > 2) {
    return bad_input(quote(text) +
                     R"( has too many colons; give such a path in JSON, as {"from":...,"to":...})");
  }
  const std::string first(text.substr(0, text.find(':')));
  const std::string_view rest = text.substr(first.size() + 1);
  if (rest == "scratch") return Mount{{}, first, MountAccess::scratch};
  Mount mount{first, std::string(rest.substr(0, rest.find(':')))};
  if (colons == 2) mount.access = RF_TRY(parse_access(rest.substr(mount.to.size() + 1)));
  return mount;
}

Result<Mount> parse_mount(JsonValue value) {
  if (const auto text = value.string()) return parse_mount(*text);
  if (!value.is_object()) return bad_input(R"(expected "FROM:TO", or {"from":...,"to":...})");
  RF_CHECK(check_members(value, {"from", "to", "access"}));
  const auto from = RF_TRY(text_member(value, "from"));
  const auto to = RF_TRY(text_member(value, "to"));
  if (!to) return bad_input("'to' is missing; say where the job is to see it");
  const auto access = RF_TRY(text_member(value, "access"));
  const MountAccess parsed = RF_TRY(parse_access(access.value_or("read")));
  return Mount{std::string(from.value_or("")), std::string(*to), parsed};
}

Result<Layer> parse_layer(std::string_view text) {
  const auto parts = split_all(text, ':');
  if (parts.size() == 2) return Layer{std::string(parts[0]), std::string(parts[1])};
  return bad_input(quote(text) + " is not DIR:TO, as in deps:/src" +
                   (parts.size() > 2 ? R"(; a layer has no access, and a path with a colon needs )"
                                       R"(JSON, as {"from":...,"to":...})"
                                     : ""));
}

Result<Layer> parse_layer(JsonValue value) {
  if (const auto text = value.string()) return parse_layer(*text);
  if (value.is_object()) RF_CHECK(check_members(value, {"from", "to"}));
  const auto from = value["from"].string();
  const auto to = value["to"].string();
  if (!from || !to) return bad_input(R"(expected "DIR:TO", or {"from":...,"to":...})");
  return Layer{std::string(*from), std::string(*to)};
}

Result<GivenFile> parse_given_file(JsonValue value) {
  if (const auto text = value.string()) return GivenFile{std::string(*text)};
  if (!value.is_object())
    return bad_input(R"(expected a text, or {"base64":...,"executable":true})");
  if (!value["path"].is_null() || !value["from"].is_null())
    return bad_input(
        "'files' takes a file's contents, and not its path; to show the job a file of the host, "
        "use 'mount'");
  RF_CHECK(check_members(value, {"text", "base64", "executable"}));
  const auto text = RF_TRY(text_member(value, "text"));
  const auto encoded = RF_TRY(text_member(value, "base64"));
  if (text.has_value() == encoded.has_value()) return bad_input("give either 'text' or 'base64'");
  const JsonValue executable = value["executable"];
  if (!executable.is_null() && !executable.boolean().has_value())
    return bad_input("'executable' must be true or false");
  auto content = text ? std::optional<std::string>(*text) : from_base64(*encoded);
  if (!content)
    return bad_input("'base64' is not base64; encode it on one line, as base64 -w0 does");
  return GivenFile{std::move(*content), executable.boolean().value_or(false)};
}

}  // namespace ringfence
