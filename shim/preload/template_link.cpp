#include "shim/preload/template_link.hpp"

#include <array>

namespace ringfence {

bool TemplateLink::has_room_for(const SpawnPlan& plan) {
  std::size_t size = 0;
  // The runtime's words repeat a part of the command.
  for (const std::string& word : plan.argv) size += 2 * (word.size() + 1);
  for (const std::string& entry : plan.env) size += entry.size() + 1;
  constexpr std::size_t kForTheRest = 16U << 10U;
  return size + kForTheRest <= kMostRequestBytes;
}

Fallible<> TemplateLink::request(const SpawnPlan& plan, const FilterProgram& filter,
                                 std::span<const std::string> words) const {
  const auto count = [](const auto& list) { return static_cast<std::uint32_t>(list.size()); };
  ForkRequest head{{},
                   count(plan.cgroups),
                   plan.user_namespace >= 0 ? 1U : 0U,
                   count(filter),
                   count(plan.argv),
                   count(plan.env),
                   count(words)};
  for (const unsigned cpu : plan.cpus) CPU_SET(cpu, &head.cpus);
  std::string bytes(reinterpret_cast<const char*>(&head), sizeof head);
  bytes.append(reinterpret_cast<const char*>(filter.data()), filter.size() * sizeof filter[0]);
  for (const auto list : std::array<std::span<const std::string>, 4>{std::span(&plan.start, 1),
                                                                     plan.argv, plan.env, words}) {
    for (const std::string& text : list) (bytes += text) += '\0';
  }
  std::vector<int> fds(plan.streams.begin(), plan.streams.end());
  fds.insert(fds.end(), plan.cgroups.begin(), plan.cgroups.end());
  if (plan.user_namespace >= 0) fds.push_back(plan.user_namespace);
  if (plan.ruleset >= 0) fds.push_back(plan.ruleset);
  if (bytes.size() > kMostRequestBytes)
    return Fault{Stage::preload, E2BIG, "its list of modules is too long"};
  return send_packet(socket_.get(), bytes, fds, MSG_DONTWAIT);
}

std::optional<TemplateNews> TemplateLink::receive() const {
  std::array<char, 2048> buffer;  // NOLINT(*-member-init): filled by recvmsg
  auto packet = receive_packet(socket_.get(), buffer, MSG_DONTWAIT);
  if (!packet || packet->bytes.empty()) return std::nullopt;
  // Whatever the byte is, the cast must stay within the range of the enumeration.
  return TemplateNews{static_cast<TemplateSays>(packet->bytes[0] & 0x7F),
                      std::string(packet->bytes.substr(1)),
                      packet->fds.empty() ? Fd() : std::move(packet->fds[0])};
}

}  // namespace ringfence
