#include "core/wire/gate_messages.hpp"

#include "core/wire/packing.hpp"

namespace ringfence {

void members(auto& each, Is<ProxySettings> auto& m) { all_of(each, m, m.upstream, m.audit_path); }
void members(auto& each, Is<GateOpening> auto& m) {
  each(m.job.id, m.job.key, m.job.allow, m.job.deny, m.job.allow_private, m.wants_trust);
}
void members(auto& each, Is<GateClosing> auto& m) { all_of(each, m, m.delivers); }
void members(auto& each, Is<NetworkUse> auto& m) {
  all_of(each, m, m.host, m.port, m.allowed, m.count, m.bytes_sent, m.bytes_received);
}
void members(auto& each, Is<Denial> auto& m) { all_of(each, m, m.access, m.target, m.cure); }
void members(auto& each, Is<GateAnswer> auto& m) {
  all_of(each, m, m.error, m.code, m.network, m.denied, m.first_reason, m.mishap);
}

template <class Message>
std::string encode_gate_message(const Message& message) {
  Packer packer;
  packer.put(message);
  return std::move(packer.bytes);
}

template <class Message>
std::optional<Message> decode_gate_message(std::string_view bytes) {
  Unpacker unpacker{bytes};
  auto message = unpacker.next<Message>();
  if (!unpacker.intact || !unpacker.bytes.empty()) return std::nullopt;
  return message;
}

template std::string encode_gate_message(const ProxySettings&);
template std::optional<ProxySettings> decode_gate_message(std::string_view);
template std::string encode_gate_message(const GateOpening&);
template std::optional<GateOpening> decode_gate_message(std::string_view);
template std::string encode_gate_message(const GateClosing&);
template std::optional<GateClosing> decode_gate_message(std::string_view);
template std::string encode_gate_message(const GateAnswer&);
template std::optional<GateAnswer> decode_gate_message(std::string_view);

}  // namespace ringfence
