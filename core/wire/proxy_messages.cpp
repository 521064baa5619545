#include "core/wire/proxy_messages.hpp"

#include "core/wire/packing.hpp"

namespace ringfence {

void members(auto& each, Is<ProxySettings> auto& m) { all_of(each, m, m.upstream, m.audit_path); }
void members(auto& each, Is<ProxyJobStart> auto& m) {
  each(m.job.id, m.job.key, m.job.allow, m.job.deny, m.job.allow_private, m.wants_trust);
}
void members(auto& each, Is<ProxyJobEnd> auto& m) { all_of(each, m, m.delivers); }
void members(auto& each, Is<NetworkUse> auto& m) {
  all_of(each, m, m.host, m.port, m.allowed, m.count, m.bytes_sent, m.bytes_received);
}
void members(auto& each, Is<Denial> auto& m) { all_of(each, m, m.access, m.target, m.cure); }
void members(auto& each, Is<ProxyAnswer> auto& m) {
  all_of(each, m, m.error, m.code, m.network, m.denied, m.first_reason, m.mishap);
}

template <class Message>
std::string encode_proxy_message(const Message& message) {
  Packer packer;
  packer.put(message);
  return std::move(packer.bytes);
}

template <class Message>
std::optional<Message> decode_proxy_message(std::string_view bytes) {
  Unpacker unpacker{bytes};
  auto message = unpacker.next<Message>();
  if (!unpacker.intact || !unpacker.bytes.empty()) return std::nullopt;
  return message;
}

template std::string encode_proxy_message(const ProxySettings&);
template std::optional<ProxySettings> decode_proxy_message(std::string_view);
template std::string encode_proxy_message(const ProxyJobStart&);
template std::optional<ProxyJobStart> decode_proxy_message(std::string_view);
template std::string encode_proxy_message(const ProxyJobEnd&);
template std::optional<ProxyJobEnd> decode_proxy_message(std::string_view);
template std::string encode_proxy_message(const ProxyAnswer&);
template std::optional<ProxyAnswer> decode_proxy_message(std::string_view);

}  // namespace ringfence
