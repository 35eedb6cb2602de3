#include "engine/ranks/team.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <future>

#include "engine/core/refusal.h"
#include "engine/ranks/messenger.h"

namespace spillway::ranks {
namespace {

struct Whereabouts {
  std::array<char, 256> machine{};
  cpu_set_t cores{};
};

/// The messenger keeps it alive, should the one who waits for it fail.
struct Gathering {
  std::vector<std::byte> bytes;
  int missing = 0;
  bool is_whole = true;
  std::promise<void> ended{};
};

}  // namespace

Team::Team(Rank rank, Rank on_machine)
    : channel_(Channel::agreements), rank_(rank), on_machine_(on_machine), ranks_on_its_cores_(on_machine.count) {}

Team::Team(std::unique_ptr<Transport> transport, StopFlag& stop)
    : messenger_(std::make_unique<Messenger>(std::move(transport), stop)),
      channel_(Channel::farewells),  // A quick rank may fail before a slow one has heard from all.
      rank_(messenger_->rank()),
      on_machine_{0, 0},
      ranks_on_its_cores_(0) {
  Whereabouts own;
  gethostname(own.machine.data(), own.machine.size() - 1);
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  std::vector<Whereabouts> all = gather(own);
  for (int other = 0; other < rank_.count; ++other) {
    if (all[other].machine != own.machine) continue;
    ++on_machine_.count;
    if (other < rank_.number) ++on_machine_.number;
    CPU_AND(&all[other].cores, &all[other].cores, &own.cores);
    if (other == rank_.number || CPU_COUNT(&all[other].cores) > 0) ++ranks_on_its_cores_;
  }
  channel_ = Channel::agreements;
}

Team::~Team() = default;

sys::Machine Team::examine_share() const {
  return sys::examine_machine({.ranks = on_machine_.count, .ranks_on_its_cores = ranks_on_its_cores_});
}

std::vector<std::byte> Team::gather_bytes(ConstBytes own, const Pastime& meanwhile) {
  const auto gathering = std::make_shared<Gathering>();
  for (int rank = 0; rank < rank_.count; ++rank)
    gathering->bytes.insert(gathering->bytes.end(), own.begin(), own.end());
  if (!messenger_) return gathering->bytes;

  const std::future<void> ended = gathering->ended.get_future();
  gathering->missing = 2 * (rank_.count - 1);
  const auto count = [gathering](bool delivered) {
    gathering->is_whole = gathering->is_whole && delivered;
    if (--gathering->missing == 0) gathering->ended.set_value();
  };
  const auto part_of = [&](int rank) { return Bytes(gathering->bytes).subspan(rank * own.size(), own.size()); };
  for (int peer = 0; peer < rank_.count; ++peer) {
    if (peer == rank_.number) continue;
    messenger_->post(messenger_->address(channel_, peer, false), part_of(peer), count);
    messenger_->post(messenger_->address(channel_, peer, true), part_of(rank_.number), count);
  }
  if (meanwhile) meanwhile([&] { return ended.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  const Messenger::Urgency urgency(messenger_.get());
  ended.wait();
  if (!gathering->is_whole) throw OtherRankFailed();
  return gathering->bytes;
}

std::vector<std::string> Team::gather(const std::string& own) {
  const std::vector<size_t> lengths = gather(own.size());
  std::string padded = own;
  padded.resize(std::ranges::max(lengths) + 1);
  const std::vector<char> letters = values_in<char>(gather_bytes(std::as_bytes(std::span(padded))));
  std::vector<std::string> texts(rank_.count);
  for (size_t rank = 0; rank < texts.size(); ++rank) texts[rank].assign(&letters[rank * padded.size()], lengths[rank]);
  return texts;
}

void Team::require_alike(const std::string& description) {
  const std::vector<std::string> all = gather(description);
  const auto odd = std::ranges::find_if(all, [&](const std::string& other) { return other != all[0]; });
  if (odd == all.end()) return;
  refuse("rank 0 has {}, and rank {} has {}; give all ranks the same options and files, which cp -p can copy", all[0],
         odd - all.begin(), *odd);
}

void Team::merge(std::vector<double>& values) {
  if (!messenger_ || values.empty()) return;
  const std::vector<double> all = values_in<double>(gather_bytes(std::as_bytes(std::span(values))));
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] != 0) values[i % values.size()] = all[i];
  }
}

Ending Team::conclude(const Ending& own) {
  if (!messenger_) return own;
  if (own.status != 0) messenger_->give_up();
  channel_ = Channel::farewells;
  const std::vector<int> statuses = gather(messenger_->gave_up_first() ? own.status : 0);
  const std::vector<std::string> messages = gather(own.message);
  const std::vector<int> were_asked_for = gather(int{own.was_asked_for});
  for (int rank = 0; rank < rank_.count; ++rank) {
    if (statuses[rank] == 0) continue;
    const bool is_common = were_asked_for[rank] != 0 || messages[rank] == messages[Rank::kLeader];
    return {statuses[rank], is_common ? messages[rank] : fmt::format("rank {}: {}", rank, messages[rank])};
  }
  return {};
}

}  // namespace spillway::ranks
